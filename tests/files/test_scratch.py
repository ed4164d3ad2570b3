"""A run in a copy changes nothing of the user's, with an overlay and without one."""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
import venv
from contextlib import contextmanager

import pytest

from donegate._common.errors import CannotVerify
from donegate._exec.executor import executor
from donegate._exec.process import Job
from donegate._files.scratch import scratch_copy
from donegate._files.stamps import Stamps, walk
from donegate._files.store import Store
from donegate.sandbox import Sandbox

READ_DATABASE = "import sqlite3; sqlite3.connect('db').execute('select * from t')"


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "a, b: c"  # the separators of an overlay's options
    for name in ("calc.py", "tests/test_a.py", "tests/data/a.txt", "build/out/a.csv", ".env"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("1\n")
    return root


@pytest.fixture(params=["overlay", "copy"])
def copied(request):
    @contextmanager
    def copied(root):
        overlay = request.param == "overlay"
        with scratch_copy(root, ["build"], {}, Store(), overlay=overlay) as scratch:
            if overlay and scratch.cwd != root:
                pytest.skip("this system allows no overlay")
            yield scratch

    return copied


def sh(scratch, line, sandbox=None, **env):
    job = Job(["sh", "-ec", line], scratch.cwd, {**os.environ, **env}, 120, scratch=scratch)
    result = executor(sandbox).run(job)
    assert result.ok, result.output
    return result.output


@contextmanager
def untouched(folder):
    before = Stamps(folder, walk(folder))
    yield
    # Git renews the time of an object that it would have written, and that is all.
    objects = {path for path in before.stamps if ".git/objects/" in path}
    assert not before.written(walk(folder)) - objects


def test_an_ignored_folder_is_a_real_folder_of_the_copys_own(root, copied):
    (root / "absolute").symlink_to(root / "build")
    with untouched(root), copied(root) as scratch:
        scratch.write("absolute/out/a.csv", "2\n")
        assert sh(scratch, "find build -type f; cat absolute/out/a.csv") == "build/out/a.csv\n2\n"
        sh(scratch, f"echo 3 > '{root}/build/new'; mv build old; rm -r old/out; mkdir build")
        assert (scratch.root / "old/new").read_text() == "3\n"
        assert (scratch.root / "old/new").resolve().is_relative_to(scratch.root)
    assert not os.path.lexists(scratch.root)


@pytest.mark.parametrize(
    ("line", "written"),
    [
        ("cat calc.py; echo 2 > build/out/a.csv; mkdir __pycache__; touch __pycache__/a", ""),
        ("echo 2 >> calc.py; touch new; ln -s tests link", "calc.py new link"),
        ("cp -p calc.py build; echo 2 > calc.py; cp -p build/calc.py .", "calc.py"),
        ("rm -r tests", "tests/test_a.py tests/data/a.txt"),
        ("rm -r tests/data; mkdir tests/data", "tests/data/a.txt"),
        ("mv tests/data tests/moved", "tests/data/a.txt tests/moved/a.txt"),
        ("echo 3 > build/placed", "build/placed"),
        (
            f'{sys.executable} -c "{READ_DATABASE}"',
            "",
        ),
    ],
)
def test_a_copy_tells_what_a_run_wrote(root, copied, line, written):
    sqlite3.connect(root / "db").execute("create table t (a)").connection.close()
    with copied(root) as scratch:
        scratch.write("tests/test_a.py", "2\n")
        scratch.write("build/placed", "2\n")
        scratch.delete(".env")
        scratch.mark()
        sh(scratch, line)
        assert scratch.written() == set(written.split())


@pytest.mark.parametrize("where", ["inside", "outside", "linked"])
def test_an_installer_leaves_the_real_environment_alone(tmp_path, copied, where):
    (root := tmp_path / "work").mkdir()
    env = root / ".venv" if where == "inside" else tmp_path / "env"
    venv.create(env, symlinks=True)
    if where == "linked":
        (root / ".venv").symlink_to(env)
    next(env.glob("lib/*/site-packages")).joinpath("installed.py").touch()
    script = "import installed, site\nopen(site.getsitepackages()[0] + '/new.py', 'w')\n"
    (env / "bin/install").write_text(f"#!{env}/bin/python\n{script}")
    (env / "bin/install").chmod(0o755)
    found = ".venv" if where == "linked" else env
    with untouched(tmp_path), copied(root) as scratch:
        sh(scratch, "install; python -c 'import new'", PATH=f"{found}/bin:{os.defpath}")


@pytest.mark.parametrize("checkout", ["main", "worktree"])
def test_git_works_in_a_copy_and_writes_only_there(root, tmp_path, copied, checkout):
    git = "git -c user.name=dev -c user.email=dev@example.com"
    line = f"git init -q; git add .; {git} commit -qm first; git worktree add -q ../other"
    subprocess.run(line, shell=True, cwd=root, check=True)
    with untouched(tmp_path), copied(root if checkout == "main" else tmp_path / "other") as scratch:
        log = sh(scratch, f"echo 2 > calc.py; {git} commit -qam second; git log --format=%s")
    assert log.split() == ["second", "first"]


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_what_a_sandbox_hides_is_hidden_in_a_copy(root, copied):
    with copied(root) as scratch:
        scratch.write("calc.py", "2\n")
        assert sh(scratch, "cat calc.py; ls build", Sandbox(hidden=root / "build")) == "2\n"


@pytest.mark.parametrize("overlay", [True, False])
def test_no_copy_outlives_a_killed_gate(root, tmp_path, overlay):
    (temp := tmp_path / "temp").mkdir()
    program = f"""
import os, pathlib
from donegate._files.scratch import Store, scratch_copy
(Store().folder("objects") / "kept").touch()
with scratch_copy(pathlib.Path.cwd(), (), {{}}, Store(), overlay={overlay}) as scratch:
    scratch.write("held/out", "")
    (scratch.root / "held").chmod(0)
    os.killpg(0, 9)
"""
    env = os.environ | {"TMPDIR": str(temp)}
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=root, env=env, start_new_session=True
    )
    assert done.returncode == -9
    deadline = time.monotonic() + 30
    while os.listdir(temp) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not os.listdir(temp)


def test_a_full_temporary_folder_is_named(root, monkeypatch):
    monkeypatch.setattr(
        shutil, "copy2", lambda *_: os.write(os.open("/dev/full", os.O_WRONLY), b"1")
    )
    with (
        pytest.raises(CannotVerify, match=r"temporary folder .*No space left"),
        scratch_copy(root, (), {}, Store()),
    ):
        pass
