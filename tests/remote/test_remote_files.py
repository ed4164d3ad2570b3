"""The mirror holds the other side's files, whatever their names, and leads nowhere else."""

import os
import subprocess

import pytest
from support import needs

from donegate import CommandSucceeds, FileCheck, Frozen, StepContract, verifier
from donegate._exec.control import Control
from donegate._remote.listing import entry_of
from donegate.remote import Remote

NAMES = [
    "-n",
    "a b",
    "it's",
    "$(touch made)",
    "`touch made`",
    "*",
    "[a]",
    "a\\b",
    "..a",
    "é",
    "a ./b",
]
NAMES += ["two\nlines", "ends\n", "in\n/side", os.fsdecode(b"\xff\x81"), "tab\t", "x;touch made"]


def view(gate):
    """What a verifier is shown."""
    return gate._run.view(Control())


@pytest.fixture
def contract():
    return StepContract([verifier(lambda context: None)])


@pytest.mark.parametrize("kind", ["bubblewrap", "busybox", "bash"])
def test_names_are_data(side, kind):
    files = {f"odd/{name}": name.encode(errors="replace").decode() for name in NAMES}
    side.write(files)
    options = ["--symlink", "/bin/bash", "/bash/sh", "--setenv", "PATH", "/bash:/usr/bin"]
    remote = side.remote("bubblewrap", *options) if kind == "bash" else side.remote(kind)
    contract = StepContract([Frozen("odd/")])
    gate = contract.begin(remote)
    assert view(gate).scan.tree == view(contract.begin(side.folder)).scan.tree
    side.write(dict.fromkeys(files, "edited"))
    assert gate.restore().paths == tuple(sorted(files))
    assert {path: (side.folder / path).read_text() for path in files} == files
    assert not list(side.folder.rglob("made"))
    assert gate.check().accepted


def test_every_kind_of_change_arrives(side, contract):
    here, there = contract.begin(side.folder), contract.begin(side.remote())
    for line in (
        "touch -r calc.py t; sed s/-/+/ calc.py >n; cat n >calc.py; touch -r t calc.py; rm n t",
        "chmod +x calc.py; : >empty; mkfifo pipe; ln -s ../calc.py tests/link",
        "mv tests spec; rm empty; mkdir empty; echo >empty/a",
        "rm -r empty; ln -s spec empty; for n in $(seq 300); do echo $n >spec/$n; done",
        "mkdir -p build/deep env/bin node_modules/a; touch build/deep/a env/pyvenv.cfg env/bin/a",
        "mkdir -p target/debug; touch target/.rustc_info.json target/debug/a",
    ):
        subprocess.run(line, shell=True, cwd=side.folder, check=True)
        assert view(there).scan.tree == view(here).scan.tree, line
    assert not (there.workspace / "build/deep").exists()


@needs("git")
@pytest.mark.parametrize("inside", ["", "part"])
def test_the_folders_that_git_ignores_over_there_are_skipped(side, contract, inside):
    names = "build/kept build/a/b local/a node_modules/a/kept node_modules/b/c sub/out/a sub/in/a"
    side.write({f"./{inside}/{name}": "1" for name in names.split()})
    side.write({f"./{inside}/sub/.gitignore": "out/\n", ".git/info/exclude": "local/\n"})
    line = "git init -q . && cd ./$0 && git add -f build/kept node_modules/a/kept"
    subprocess.run(["sh", "-c", line, inside], cwd=side.folder, check=True)
    here = view(contract.begin(side.folder / inside)).scan
    there = view(contract.begin(Remote(side.via(), f"/app/{inside}"))).scan
    assert (there.tree, sorted(there.skipped)) == (here.tree, sorted(here.skipped))
    assert {"build/kept", "node_modules/a/kept", "sub/in/a"} <= there.tree.keys()
    assert {"build/a", "local", "node_modules/b", "sub/out"} <= {*there.skipped}


def test_a_link_leads_to_what_it_leads_to_over_there(side, tmp_path, contract):
    (ours := tmp_path / "ours").write_text("of this side")
    (theirs := tmp_path / "theirs").write_text("of the other side")
    links = {
        "out": ours,
        "up": f"{'../' * 30}{ours}",
        "tests/top": "..",
        "round": "tests/top/../app/out",
    }
    for name, target in {**links, "in": "/app/calc.py", "folder": tmp_path}.items():
        (side.folder / name).symlink_to(target)
    gate = contract.begin(side.remote("bubblewrap", "--ro-bind", theirs, ours))
    assert {(gate.workspace / name).read_text() for name in ("out", "up", "round")} == {
        "of the other side"
    }
    assert (gate.workspace / "in").resolve() == gate.workspace / "calc.py"
    assert not (gate.workspace / "folder/theirs").exists()
    before = view(gate).digest()
    theirs.write_text("edited")
    assert view(gate).digest() != before


def test_the_file_behind_a_link_counts_in_a_skipped_folder(side):
    side.write({"build/made": "good"})
    (side.folder / "link").symlink_to("build/made")
    gate = StepContract([CommandSucceeds("grep good link")]).begin(side.remote())
    assert gate.check().accepted
    side.write({"build/made": "bad"})
    assert gate.check().codes == ("command_failed",)


@pytest.mark.parametrize("path", [b"./../a", b".//etc/a", b"./a/../../b", b"/a", b"./a\0", b"./."])
def test_a_listed_path_that_leaves_the_folder_is_refused(path):
    start = b"2026-01-01 00:00:00.1 +0000 = 81a4 1 2 2026-01-01 00:00:00.1 +0000 "
    assert entry_of(start + b"./a/..b").path == "a/..b"
    with pytest.raises(ValueError, match="no file of its own"):
        entry_of(start + path)


def test_what_a_verifier_writes_here_is_not_taken_for_the_agents_work(side):
    gate = StepContract([FileCheck("out.txt"), Frozen("calc.py")]).begin(side.remote())
    for name in ("out.txt", "calc.py"):
        (gate.workspace / name).write_text("here only")
    assert gate.check().codes == ("file_missing",)


def test_only_what_changed_travels_in_few_trips(side, tmp_path):
    side.write({f"data/{n}": os.urandom(1000).hex() for n in range(600)})
    trips, plain = [], side.remote("function").via

    def counted(line):
        trips.append(len(output := plain(line)))
        return output

    contract = StepContract([CommandSucceeds("grep + calc.py", cache=True)])
    journal = tmp_path / "run.jsonl"
    contract.begin(Remote(counted, "/app", name="box"), journal=journal)
    assert sum(trips) > 600_000
    trips.clear()
    side.fix()
    gate = contract.resume(journal, workspace=Remote(counted, "/app", name="box"))
    assert gate.check().accepted
    assert len(trips) == 3  # list, fetch, run
    assert sum(trips) < 30_000
    trips.clear()
    assert gate.claim_done().accepted
    assert len(trips) == 1


def test_a_secret_file_is_read_but_not_left_beside_the_journal(side, tmp_path):
    contract = StepContract([FileCheck(".env", contains="k3J9x7Qm2Lp8Vw4Z")])
    gate = contract.begin(side.remote(), journal=tmp_path / "runs/run.jsonl")
    side.write({".env": "API_KEY=k3J9x7Qm2Lp8Vw4Z\n"})
    assert gate.check().accepted
    files = [file for file in (tmp_path / "runs/.donegate").rglob("*") if file.is_file()]
    assert "calc.py" in {file.name for file in files}
    assert not [file for file in files if b"k3J9x7" in file.read_bytes()]


def test_the_other_side_confines_only_if_its_own_trial_says_so(side, tmp_path):
    (diary := tmp_path / "diary").write_text("ten years")
    seen = []

    def experiment(context):
        seen.append(context.can_confine)
        if context.can_confine:
            with context.scratch() as copy:
                context.run(f"rm {diary}; touch made", scratch=copy, confined=True)
                seen.append((copy.root / "made").exists())

    for remote in (Remote(["sh", "-c"], side.folder), side.remote("busybox")):  # it has no Python
        StepContract([verifier(experiment)]).begin(remote).check()
    assert (seen, diary.read_text()) == ([True, True, False], "ten years")
