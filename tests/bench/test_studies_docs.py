import re

import pytest
from support import REPOSITORY


@pytest.mark.parametrize("page", ["studies.md", "suites.md"])
def test_the_pages_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (code,) = re.findall(r"(?s)```python\n(.*?)```", (REPOSITORY / "docs" / page).read_text())
    assert "assert " in code
    exec(code, {})
