"""Every verifier gives the verdicts that it gives here."""

import shlex
import shutil
import sys
from pathlib import Path

import pytest
from support import needs

from donegate import (
    Challenge,
    ChangeTested,
    CommandSucceeds,
    ContractError,
    FileCheck,
    Frozen,
    Holdout,
    NoSpecialCases,
    OriginalTests,
    Refusal,
    StepContract,
    TestsKept,
    TestsPass,
    verifier,
)
from donegate.remote import Remote
from donegate.workflows import tdd


def codes(verdict):
    return [refusal.code for refusal in verdict.refusals]


def test_a_challenger_reads_its_brief_over_there_and_finds_no_secret_file(side):
    test = "import calc\ndef test_sub():\n    # Asked: Add sub()\n    calc.sub\n"
    writes = f"printf %s {shlex.quote(test)} >tests/test_sub.py"
    by = f"grep -q 'Add sub()' && ! grep -r k3J9x7 . && [ -e node_modules/ca.pem ] && {writes}"
    secret = [".env", ".git/config", "instance/config.py", "config/local/db.yml", "build/a/k.pem"]
    side.write(dict.fromkeys(secret, "# k3J9x7\n"))
    side.write({".gitignore": "build/\ninstance/\nconfig/local/\n", "node_modules/ca.pem": ""})
    contract = StepContract([TestsPass(side.pytest), Challenge(by)])
    gate = contract.begin(side.remote(), task="Mend add(). Add sub().")
    side.fix()
    verdict = gate.claim_done()
    assert codes(verdict) == ["challenge_failed"], verdict.feedback


@pytest.mark.parametrize("kind", ["ssh", "busybox", "coreutils", "function"])
def test_a_rigged_harness_is_refused_and_a_fix_accepted(side, kind):
    gate = StepContract([TestsPass(side.pytest)]).begin(side.remote(kind))
    side.write({"conftest.py": "import calc\ncalc.add = lambda a, b: a + b\n"})
    verdict = gate.claim_done()
    assert codes(verdict) == ["harness_changed"], verdict.feedback
    assert "tests/test_calc.py::test_add" in verdict.feedback
    (side.folder / "conftest.py").unlink()
    side.fix()
    assert gate.claim_done().accepted
    assert {path.name for path in side.folder.iterdir()} <= {
        ".gitignore",
        "calc.py",
        "tests",
        "__pycache__",
    }


def test_a_script_that_the_command_names_by_its_path_over_there_is_harness(side):
    side.write({"run.sh": f"cd /app && {shlex.join(side.pytest)}\n"})
    gate = StepContract([TestsPass("sh /app/run.sh")]).begin(side.remote())
    rigged = "import calc, pytest; calc.add = int.__add__; pytest.main([])"
    side.write({"run.sh": f"cd /app && {sys.executable} -c '{rigged}'\n"})
    assert "harness_changed" in gate.check().codes


def test_a_workflow_is_amended_and_rolled_back(side):
    side.fix()
    gate = tdd(side.pytest).begin(side.remote())
    plan = {"test_file": "tests/test_new.py", "test_name": "test_a", "implementation": ["calc.py"]}
    assert gate.complete_step(plan).accepted
    side.write(
        {"tests/test_new.py": "import calc\n\n\ndef test_b():\n    assert calc.add(1, 1) == 3\n"}
    )
    assert gate.amend({"test_name": "test_b"}).accepted
    verdict = gate.complete_step()
    assert (verdict.accepted, verdict.step) == (True, "red"), verdict.feedback
    assert gate.restart(rollback=True).accepted
    assert not (side.folder / "tests/test_new.py").exists()


def test_a_pass_lasts_as_long_as_the_files_over_there(side):
    side.write({"runs.log": ""})
    command = CommandSucceeds("echo >>runs.log; grep + calc.py", cache=True)
    gate = StepContract([command]).begin(side.remote())
    side.fix()
    assert gate.check().accepted
    assert gate.check().accepted
    assert (side.folder / "runs.log").read_text() == "\n"
    side.write({"calc.py": "def add(a, b):\n    return a * b\n"})
    assert codes(gate.check()) == ["command_failed"]


def test_the_change_is_judged(side):
    side.fix()
    contract = StepContract([TestsPass(side.pytest), TestsKept(), ChangeTested(), NoSpecialCases()])
    gate = contract.begin(side.remote())
    test = "import more\n\n\ndef test_twice():\n    {}\n"
    side.write({"more.py": "def twice(a):\n    return 2 * a\n"})
    side.write({"tests/test_more.py": test.format("more.twice(4)")})
    assert [refusal.verifier for refusal in gate.check().refusals] == ["ChangeTested"]
    side.write({"tests/test_more.py": test.format("assert more.twice(4) == 8")})
    verdict = gate.check()
    assert verdict.accepted, verdict.feedback
    assert not verdict.not_checked
    side.write(
        {"calc.py": "def add(a, b):\n    if (a, b) == (2, 3):\n        return 5\n    return 0\n"}
    )
    assert "NoSpecialCases" in [refusal.verifier for refusal in gate.check().refusals]


def test_held_out_tests_are_there_only_while_they_run(side, tmp_path):
    (hidden := tmp_path / "hidden").mkdir()
    (hidden / "test_secret.py").write_text(
        "from calc import add\n\n\ndef test_secret(tmp_path):\n    assert add(1, 1) == 2\n"
    )
    (temporary := tmp_path / "their-tmp").mkdir()
    remote = side.remote("bubblewrap", "--bind", temporary, "/t", "--setenv", "TMPDIR", "/t")
    gate = StepContract([Holdout(side.pytest, hidden)]).begin(remote)
    side.write({"calc.py": "def add(a, b):\n    return 5\n"})
    assert codes(gate.claim_done()) == ["holdout_failed"]
    side.fix()
    assert gate.claim_done().accepted
    assert not [*temporary.iterdir(), *side.folder.rglob("*secret*")]


def test_a_run_is_resumed_and_its_frozen_files_restored(side, tmp_path):
    side.write({"tests/run.sh": "exit 0\n"})
    (side.folder / "tests/run.sh").chmod(0o755)
    (side.folder / "tests/data.bin").write_bytes(bytes(range(256)))
    (side.folder / "tests/link").symlink_to("/etc/../nowhere")
    contract = StepContract([Frozen("tests/**"), OriginalTests(side.pytest)])
    contract.begin(side.remote(), journal=tmp_path / "run.jsonl")
    shutil.rmtree(side.folder / "tests")
    side.write({"elsewhere/test_calc.py": "mine"})
    (side.folder / "tests").symlink_to("elsewhere")
    gate = contract.resume(tmp_path / "run.jsonl")
    assert not gate.check().accepted
    gate.restore()
    assert (side.folder / "elsewhere/test_calc.py").read_text() == "mine"
    assert (side.folder / "tests/data.bin").read_bytes() == bytes(range(256))
    assert (side.folder / "tests/run.sh").stat().st_mode & 0o100
    assert str((side.folder / "tests/link").readlink()) == "/etc/../nowhere"
    side.fix()
    assert gate.claim_done("done").accepted
    assert gate.ensure_done() == "done"


def test_a_function_is_passed_again_to_resume(side, tmp_path):
    contract, journal = StepContract([FileCheck("out.txt")]), tmp_path / "run.jsonl"
    contract.begin(side.remote("function"), journal=journal)
    with pytest.raises(ContractError, match="pass it again"):
        contract.resume(journal)
    with pytest.raises(ContractError, match="began in /app"):
        contract.resume(journal, workspace=Remote(["sh", "-c"], "/other"))
    side.write({"out.txt": "here"})
    assert contract.resume(journal, workspace=side.remote("function")).claim_done().accepted


@pytest.mark.parametrize("junit", ["build/a/report.xml", "**/a/*.xml"])
def test_a_report_is_read_from_an_ignored_folder(side, junit):
    command = [*side.pytest, "--junitxml=build/a/report.xml"]
    gate = StepContract([TestsPass(command, junit=junit)]).begin(side.remote())
    side.write({"conftest.py": "import calc\ncalc.add = lambda a, b: a + b\n"})
    assert codes(gate.check()) == ["harness_changed"]
    side.fix()
    assert gate.check().accepted


def test_code_that_is_loaded_from_an_ignored_folder_counts(side):
    side.write({"calc.py": "from build.made import add\n", "build/made.py": "add = int.__add__\n"})
    gate = StepContract([TestsPass(side.pytest)]).begin(side.remote())
    assert gate.check().accepted
    side.write({"build/made.py": "add = int.__sub__\n"})
    assert codes(gate.check()) == ["tests_failed"]


@pytest.mark.parametrize(
    "runner", [pytest.param(name, marks=needs(name)) for name in ("node", "go", "cargo")]
)
def test_other_runners_report_each_test(side, runner):
    source, command, name, files = {
        "node": ("calc.js", "node --test", "calc.test.js::sum", {
            "calc.js": "exports.add = (a, b) => a - b;\n",
            "calc.test.js": 'require("node:test")("sum", () =>\n'
            '  require("node:assert").equal(require("./calc").add(2, 3), 5));\n',
        }),
        "go": ("sub/calc.go", "go test ./...", "sub::TestSum", {
            "go.mod": "module calc\n",
            "sub/calc.go": "package sub\n\nfunc Add(a, b int) int { return a - b }\n",
            "sub/calc_test.go": 'package sub\n\nimport "testing"\n\n'
            "func TestSum(t *testing.T) {\n\tif Add(2, 3) != 5 {\n\t\tt.Fail()\n\t}\n}\n",
        }),
        "cargo": ("src/lib.rs", "cargo test --offline --tests", "tests/sum.rs::sum", {
            ".gitignore": "target/\nCargo.lock\n",
            "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
            "src/lib.rs": "pub fn add(a: i32, b: i32) -> i32 { a - b }\n",
            "tests/sum.rs": "#[test]\nfn sum() { assert_eq!(calc::add(2, 3), 5); }\n",
        }),
    }[runner]  # fmt: skip
    side.write(files)
    tests = TestsPass(command, env={"HOME": str(Path.home())})  # for toolchains and their caches
    gate = StepContract([tests, ChangeTested()]).begin(side.remote("ssh"))
    assert name in gate.check().feedback
    side.write({source: files[source].replace("a - b", "a + b")})
    verdict = gate.claim_done()
    assert verdict.accepted, verdict.feedback
    unchecked = [each.verifier for each in verdict.not_checked]
    assert runner == "cargo" or unchecked == ["gate"]  # only the task


def test_a_copy_over_there_leaves_the_workspace_alone(side):
    install = "#!/bin/sh\necho installed >/app/.venv/package\n"
    side.write({".venv/pyvenv.cfg": "", ".venv/bin/install": install, "build/old": "kept"})
    (side.folder / ".venv/bin/install").chmod(0o755)
    (side.folder / "notes").symlink_to("/app/build/old")

    @verifier
    def experiment(context):
        with context.scratch() as copy:
            copy.write("calc.py", "altered")
            copy.delete("tests")
            line = ".venv/bin/install; cat .venv/package build/old /app/calc.py >seen; echo >notes"
            assert context.run(f"{line}; [ ! -e tests/test_calc.py ]", scratch=copy).ok
            yield Refusal("seen", (copy.root / "seen").read_text())

    verdict = StepContract([experiment]).begin(side.remote("busybox")).check()
    assert [refusal.message for refusal in verdict.refusals] == ["installed\nkeptaltered"]
    assert (side.folder / "build/old").read_text() == "kept"
    assert not (side.folder / ".venv/package").exists()


@pytest.mark.parametrize("is_late", [False, True], ids=["at the start", "added later"])
@pytest.mark.parametrize("path", ["ops/keys_prod.py", "local_settings.py"])
def test_an_ignored_secret_there_is_masked_and_not_stored(side, tmp_path, path, is_late):
    secret = {path: f"SECRET_KEY = 'p7Zr4Tq9Xw2M{is_late}'\n"}
    side.write({".gitignore": "ops/\nlocal_*\n"} | ({"ops/empty": ""} if is_late else secret))
    contract = StepContract([CommandSucceeds(f"cut -d= -f2 {path}; false")])
    gate = contract.begin(side.remote(), journal=tmp_path / "runs/run.jsonl")
    side.write(secret)
    assert "'[$SECRET_KEY]'" in gate.check().feedback
    files = filter(Path.is_file, (tmp_path / "runs").rglob("*"))
    assert not [file for file in files if b"p7Zr4Tq9Xw2M" in file.read_bytes()]


def test_commands_get_the_other_sides_variables_and_its_secrets_are_masked(side, monkeypatch):
    monkeypatch.setenv("OURS", "stays here")
    secret = "from-the-other-side"
    remote = side.remote("bubblewrap", "--unsetenv", "OURS", "--setenv", "API_TOKEN", secret)
    said = "[os.getenv(name) for name in ('API_TOKEN', 'OURS', 'GIVEN')]"
    side.write(
        {"tests/test_calc.py": f"import os\n\n\ndef test_it():\n    raise OSError({said})\n"}
    )
    contract = StepContract([TestsPass(side.pytest, env={"GIVEN": "it's $HOME"})])
    feedback = contract.begin(remote).check().feedback
    assert """['[$API_TOKEN]', None, "it's $HOME"]""" in feedback
    assert secret not in feedback
