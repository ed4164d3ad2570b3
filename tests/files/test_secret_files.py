"""Secret files never reach the store, and yet nothing of them is lost."""

import subprocess

import pytest
from support import needs

from donegate import CannotVerify
from donegate._files import store as storing
from donegate._files.ignore import Rules
from donegate._files.scanner import Scanner
from donegate._files.scratch import restore, scratch_copy
from donegate._files.store import Store

SECRET = "API_KEY=k3J9x7Qm2Lp8Vw4Z\n"


@pytest.fixture
def kept(workspace, tmp_path):
    workspace.write_all({".env": SECRET, "keys/server.pem": SECRET + "2", "calc.py": "x = 1\n"})
    tree, store = Scanner(workspace.root, Rules()).scan().tree, Store(tmp_path / "store")
    store.keep(workspace.root, tree.items())
    return tree, store


def git(workspace, *words):
    who = ["-c", "user.name=dev", "-c", "user.email=dev@example.com"]
    subprocess.run(["git", *who, *words], cwd=workspace.root, check=True, capture_output=True)


def test_only_the_other_files_are_written(kept):
    _, store = kept
    assert [file.read_text() for file in (store.path / "objects").iterdir()] == ["x = 1\n"]


def test_the_process_that_kept_one_can_put_it_back(workspace, kept, tmp_path):
    tree, store = kept
    workspace.write(".env", "edited")
    restore(workspace.root, ".env", tree[".env"], store, tmp_path / "backup")
    assert (workspace.read(".env"), (tmp_path / "backup/.env").read_text()) == (SECRET, "edited")


def test_a_later_process_says_that_it_cannot_and_changes_nothing(workspace, kept, tmp_path):
    tree, store = kept
    storing._secrets.clear()
    workspace.write(".env", "edited")
    with pytest.raises(CannotVerify, match="not stored"):
        restore(workspace.root, ".env", tree[".env"], store, tmp_path / "backup")
    with scratch_copy(workspace.root, (), tree, store) as copy:
        copy.revert("keys/server.pem")  # unchanged, so there is nothing to it
        with pytest.raises(CannotVerify, match=r"\.env"):
            copy.revert(".env")
        assert (copy.root / "keys/server.pem").read_text() == SECRET + "2"
        assert (copy.root / ".env").read_text() == workspace.read(".env") == "edited"


@needs("git")
def test_a_later_process_finds_a_committed_one_in_git(workspace, kept):
    tree, store = kept
    for words in (["init"], ["add", "-A"], ["commit", "-m", "start"]):
        git(workspace, *words)
    storing._secrets.clear()
    workspace.write(".env", "edited")
    store.checkout = workspace.root
    assert b"".join(store.content(".env", tree[".env"])).decode() == SECRET


@needs("git")
def test_a_copy_can_be_rid_of_them(workspace, kept):
    workspace.write_all({"node_modules/tls/ca.pem": "public", ".env.example": "API_KEY="})
    git(workspace, "init")
    git(workspace, "remote", "add", "origin", "https://dev:k3J9x7Qm2Lp8Vw4Z@example.com/a.git")
    git(workspace, "add", ".env")
    with scratch_copy(workspace.root, ["keys"], *kept) as copy:
        copy.remove_secrets()
        assert not subprocess.run(["git", "diff"], cwd=copy.root, capture_output=True).stdout
        files = [file for file in copy.root.rglob("*") if file.is_file()]
        assert not [file for file in files if b"k3J9x7" in file.read_bytes()]
        assert {"ca.pem", ".env.example", "calc.py"} <= {file.name for file in files}
    assert workspace.read(".env") == SECRET
    assert "k3J9x7" in workspace.read(".git/config")
