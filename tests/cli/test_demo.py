from donegate.cli import main


def test_the_demo_is_refused_twice_and_then_accepted(capsys):
    assert main(["demo"]) == 0
    shown = capsys.readouterr().out
    marks = ["scripted", "[tests_failed]", "[frozen_modified]", "Outcome: accepted"]
    assert sorted(marks, key=shown.index) == marks


def test_the_workspace_fixture_needs_no_import(workspace):
    assert list(workspace.root.iterdir()) == []
