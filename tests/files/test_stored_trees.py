"""What is kept for a run in a large tree grows with the change."""

import shutil

import pytest

from donegate import Frozen, JournalError, StepContract
from donegate._files.store import Store
from donegate._files.stored_trees import load_tree, named_in, save_tree
from donegate.report._viewer.recorded import compare_tree, read_journal


def size(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def test_a_second_tree_adds_only_what_changed(tmp_path):
    store = Store(tmp_path)
    first = {f"src/{n % 97}/caf\udce9{n}.py": f"f{n:064x}" for n in range(10_000)}
    second = first | {"new.py": "x" + "a" * 64}
    name, whole = save_tree(store, first), size(tmp_path)
    other = save_tree(store, second)
    assert size(tmp_path) - whole < whole / 100
    assert (load_tree(store, name), load_tree(store, other)) == (first, second)
    unnamed = {file.name for file in tmp_path.glob("*/*")} - named_in(store, [f'"{other}"'])
    assert len(unnamed) == 3  # one piece at each level


def test_a_journal_with_a_stored_tree_resumes_only_with_its_store(workspace, tmp_path):
    workspace.write_all({f"data/{n}": "" for n in range(501)})
    contract, journal = StepContract([Frozen("data/7")]), tmp_path / "runs/run.jsonl"
    contract.begin(workspace, journal=journal)
    assert journal.stat().st_size < 5000
    workspace.write("data/7", "changed")
    journal = journal.parent.rename(tmp_path / "moved") / journal.name
    assert contract.resume(journal).claim_done().codes == ("frozen_modified",)
    shutil.rmtree(journal.with_name(".donegate"))
    with pytest.raises(JournalError, match="list of files"):
        contract.resume(journal)
    recorded = read_journal(journal)
    assert recorded.outcome == "open"
    with pytest.raises(JournalError, match="list of files"):
        compare_tree(recorded.state, workspace.root)
