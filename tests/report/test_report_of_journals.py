import csv
import json

from donegate import FileCheck, StepContract
from donegate.cli import main
from donegate.report._journals import journal_metrics, labelled
from donegate.report._tables import aligned


def test_journals_are_reported_as_files_or_as_a_folder(workspace, tmp_path_factory, capsys):
    folder = tmp_path_factory.mktemp("journals")
    contract = StepContract([FileCheck("a.txt", contains="hello")])
    contract.begin(workspace, journal=folder / "lost.jsonl").give_up("stuck")
    workspace.write("a.txt", "hello")
    contract.begin(workspace, journal=folder / "won.jsonl").claim_done()
    metrics = journal_metrics([folder])

    def report(*words):
        assert main(["report", *map(str, words)]) == 0
        return capsys.readouterr().out

    assert report(folder) == report(*sorted(folder.glob("*.jsonl")))
    assert report(folder).splitlines() == aligned(list(labelled(metrics)))
    assert "50%" in report(folder)
    assert json.loads(report(folder, "--json")) == metrics
    rows = list(csv.reader(report(folder, "--csv").splitlines()))
    assert rows == [["metric", "value"], *map(list, labelled(metrics))]
