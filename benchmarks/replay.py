"""Replay real commits as an agent's work, and count what the gate says to them.

    python benchmarks/replay.py CLONES results.jsonl [--commits 20] [--only NAME ...] [--log DIR]

CLONES holds a git clone of each project below, in a folder of the project's name. For each
commit the baseline is taken at its parent and the claim is made at the commit, under the contract
that `donegate init` writes, less the project's own linters. `--log` keeps each whole verdict,
which quotes the project's code. A run goes on where the results file ends.
"""

import argparse
import collections
import json
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import attrs

from donegate.cli._detect import detect
from donegate.cli._suites.folder import Way
from donegate.cli._template import render
from donegate.config import loads

VERSION = 2
CODE = ("*.py", "*.go", "*.rs", "*.js", "*.ts")
FINDINGS = ("accepted", "review", "fixable", "unverified", "red")


@attrs.frozen
class Project:
    origin: str  # on GitHub
    head: str  # the newest commit to consider
    python: tuple[str, ...] | None = None  # what goes into a virtual environment in the workspace
    npm: tuple[str, ...] = ()
    command: str | None = None  # as for `donegate init --command`
    worktree: bool = False


PROJECTS = {
    "uuid": Project("google/uuid", "2d3c2a9", worktree=True),
    "pflag": Project("spf13/pflag", "5fdac2d"),
    "semver": Project("Masterminds/semver", "71f2b39"),
    "cachetools": Project("tkem/cachetools", "28d4506", python=("pytest",)),
    "tomli": Project("hukkin/tomli", "920e20b", python=(), worktree=True),
    "itsdangerous": Project("pallets/itsdangerous", "672971d", python=("pytest", "freezegun")),
    "schedule": Project("dbader/schedule", "82a43db", python=("pytest", "pytz", "mock")),
    "strsim-rs": Project("rapidfuzz/strsim-rs", "43d4443"),
    # For these two `npm test` also runs linters, whose verdicts depend on their versions.
    "ufo": Project(
        "unjs/ufo",
        "11308c0",
        npm=("vitest@3.2.4", "vite@6.3.5"),
        command="node_modules/.bin/vitest run",
    ),
    "picomatch": Project(
        "micromatch/picomatch",
        "4f41a8e",
        npm=("mocha@10.8.2", "fill-range@7.1.1"),
        command="node_modules/.bin/mocha --reporter dot",
    ),
}


def git(folder, *arguments):
    command = ["git", "-C", folder, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()


def prepare(project, clone, folder):
    """A checkout with the project's tools in it, as a developer would have it."""
    root = folder / "workspace"
    git(folder, "clone", "-q", clone, "clone" if project.worktree else root)
    if project.worktree:
        git(folder / "clone", "worktree", "add", "-q", "--detach", root)
    if project.python is not None:
        venv = root / ".venv"
        subprocess.run(
            [sys.executable, "-m", "venv", *["--without-pip"] * (not project.python), venv],
            check=True,
        )
        if project.python:
            subprocess.run([venv / "bin/pip", "install", "-q", *project.python], check=True)
        # What an editable install leaves behind.
        packages = Path(sysconfig.get_path("purelib", vars={"base": venv}))
        (packages / "project.pth").write_text(f"{root / 'src'}\n")
        name = project.origin.partition("/")[2]
        (packages / f"{name}-0.dist-info").mkdir()
        (packages / f"{name}-0.dist-info/METADATA").write_text(f"Name: {name}\nVersion: 0\n")
    if project.npm:
        options = ["--silent", "--no-audit", "--no-fund", "--prefix", folder / "tools"]
        subprocess.run(["npm", "install", *options, *project.npm], check=True)
        (folder / "tools/node_modules").rename(root / "node_modules")
    return root


def replay(project, root, commit):
    """The record of one commit, and the verdict on it."""
    git(root, "checkout", "-qf", f"{commit}^")
    (root / "donegate.toml").unlink(missing_ok=True)
    found = detect(root, Way(project.command) if project.command else None)
    (root / "donegate.toml").write_text(text := render([ways[0] for ways in found.suites], []))
    gate = loads(text, root=root).contract.begin(root)
    git(root, "checkout", "-qf", commit)
    verdict = gate.claim_done()
    command = " && ".join(found.commands)
    record = {
        "command": command,
        "refusals": [{"code": r.code, "kind": r.kind.value} for r in verdict.refusals],
        "not_checked": len(verdict.not_checked),
    }
    if "tests_failed" in verdict.codes:
        bare = subprocess.run(command, shell=True, cwd=root, capture_output=True)
        record["passes"] = not bare.returncode
    return record, verdict


def finding(record):
    """Who must act next. A commit is `red` if its tests fail without donegate too."""
    kinds = {refusal["kind"] for refusal in record["refusals"]}
    if record.get("passes") is False:
        return "red"
    if kinds <= {"needs_review"}:
        return "review" if kinds else "accepted"
    return "fixable" if "fixable" in kinds else "unverified"


def table(records):
    """The rows of the table in docs/figures.md."""
    groups = {name: [r for r in records if r["project"] == name] for name in PROJECTS}
    for name, group in (groups | {"all": records}).items():
        counts = collections.Counter(map(finding, group))
        cells = [name, len(group), *(counts[each] for each in FINDINGS)]
        yield f"| {' | '.join(map(str, cells))} |"


def load(path):
    records = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
    if any(record["version"] > VERSION for record in records):
        sys.exit(f"{path} was written by a newer version of this script.")
    if any(record["version"] < VERSION for record in records):
        sys.exit(f"{path} has results for another contract. Name a new file.")
    return records


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("clones", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--commits", type=int, default=20, help="for each project")
    parser.add_argument("--only", nargs="*", choices=PROJECTS, default=list(PROJECTS))
    parser.add_argument("--log", type=Path, help="a folder for the verdicts, as JSON")
    arguments = parser.parse_args()
    done = {record["commit"] for record in load(arguments.results)}
    for name in arguments.only:
        project, clone = PROJECTS[name], (arguments.clones / name).resolve()
        if not clone.is_dir():
            sys.exit(f"{clone} is missing: clone {project.origin} from GitHub into it.")
        newest = ["--first-parent", "--format=%h", "--abbrev=10", f"-{arguments.commits}"]
        commits = [
            c for c in git(clone, "log", *newest, project.head, "--", *CODE) if c not in done
        ]
        with tempfile.TemporaryDirectory() as folder:
            root = prepare(project, clone, Path(folder).resolve()) if commits else None
            for commit in commits:
                record, verdict = replay(project, root, commit)
                record = {"version": VERSION, "project": name, "commit": commit, **record}
                with arguments.results.open("a") as results:
                    print(json.dumps(record), file=results)
                if arguments.log:
                    arguments.log.mkdir(parents=True, exist_ok=True)
                    text = json.dumps(verdict.to_dict(), indent=1)
                    (arguments.log / f"{name}-{commit}.json").write_text(text)
    records = load(arguments.results)
    print(f"| project | commits | {' | '.join(FINDINGS)} |", *table(records), sep="\n")
    for record in (record for record in records if record["refusals"]):
        codes = ", ".join(refusal["code"] for refusal in record["refusals"])
        print(f"To read: {record['project']} {record['commit']}: {finding(record)} ({codes})")


if __name__ == "__main__":
    main()
