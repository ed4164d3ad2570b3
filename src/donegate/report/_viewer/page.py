"""One HTML file that holds its data, style and code, and may load nothing else."""

from __future__ import annotations

import json
from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from html import escape
from importlib.resources import files
from typing import Any, Literal

_PAGE = """\
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="donegate">
<title>{title} · donegate</title>
<style>{style}</style>
</head>
<body>
<noscript>This page needs JavaScript. In a terminal, use donegate log or donegate report.</noscript>
<script id="data" type="application/json">{data}</script>
{stories}<script>{script}</script>
</body>
</html>
"""


def page(
    kind: Literal["run", "benchmark"], title: str, data: Any, stories: Sequence[Any] = ()
) -> str:
    """The data reaches the document as text nodes only, and the policy allows no other script.

    Of the ``stories``, the browser parses only those that are opened.
    """
    style = "".join(_asset(f"{name}.css") for name in ("base", "table", kind))
    scripts = ("base", "table", *(("inspector", "timeline", "run") if kind == "run" else (kind,)))
    script = "".join(_asset(f"{name}.js") for name in scripts)
    policy = (
        f"default-src 'none'; base-uri 'none'; form-action 'none'; style-src {_hash(style)}; "
        f"script-src {_hash(script)}; require-trusted-types-for 'script'"
    )
    later = "".join(f'<script type="application/json">{_json(s)}</script>\n' for s in stories)
    parts = {"style": style, "script": script, "data": _json(data), "stories": later}
    return _PAGE.format(policy=policy, title=escape(title), **parts)


def _json(data: Any) -> str:
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return text.replace("<", "\\u003c").replace(">", "\\u003e")


def _asset(name: str) -> str:
    return files("donegate.report._viewer").joinpath(name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
