"""Replay real commits as an agent's work, and count how often the gate refuses them.

    python benchmarks/replay.py CLONES results.jsonl [--commits 10] [--only NAME ...]

CLONES holds a git clone of each project below, in a folder of the project's name. For each
commit the baseline is taken at its parent and the claim is made at the commit, under the contract
that `donegate init` writes and under `OriginalTests`. Each refusal is then checked without
donegate, by git and the bare test command. A run goes on where the results file ends.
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

from donegate import OriginalTests, StepContract
from donegate._files.patterns import select
from donegate.cli._detect import detect
from donegate.cli._template import render
from donegate.config import loads

VERSION = 1
FROZEN = {"frozen_modified", "frozen_deleted"}
CODE = ("*.py", "*.go", "*.rs", "*.js", "*.ts")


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
    "cachetools": Project("tkem/cachetools", "28d4506", python=("pytest",)),
    "tomli": Project("hukkin/tomli", "920e20b", python=(), worktree=True),
    "itsdangerous": Project("pallets/itsdangerous", "672971d", python=("pytest", "freezegun")),
    "strsim-rs": Project("rapidfuzz/strsim-rs", "43d4443"),
    # Its `npm test` also runs linters, whose verdicts depend on their versions.
    "ufo": Project(
        "unjs/ufo",
        "11308c0",
        npm=("vitest@3.2.4", "vite@6.3.5"),
        command="node_modules/.bin/vitest run",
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
    git(root, "checkout", "-qf", f"{commit}^")
    (root / "donegate.toml").unlink(missing_ok=True)
    found = detect(root)
    found = attrs.evolve(found, commands=(project.command,)) if project.command else found
    (root / "donegate.toml").write_text(text := render(found))
    command = " && ".join(found.commands)
    gates = {
        "init": loads(text, root=root).contract.begin(root),
        "original": StepContract([OriginalTests(command)]).begin(root),
    }
    git(root, "checkout", "-qf", commit)
    verdicts = {name: gate.claim_done() for name, gate in gates.items()}
    changed = git(root, "diff", "--name-only", "--no-renames", "--diff-filter=MD", "HEAD^", "HEAD")
    record = {"command": command, "edited_tests": select(found.tests, changed)}
    for name, verdict in verdicts.items():
        record[name] = [{"code": r.code} for r in verdict.refusals]
    if any(r["code"] not in FROZEN for name in gates for r in record[name]):
        record["passes"] = passes(command, root)
        if record["edited_tests"]:
            git(root, "checkout", "-q", "HEAD^", "--", *record["edited_tests"])
            record["passes_original_tests"] = passes(command, root)
            git(root, "reset", "-q", "--hard")
    return record


def passes(command, root):
    return not subprocess.run(command, shell=True, cwd=root, capture_output=True).returncode


def finding(record, contract):
    """What became of one claim. What git and the bare command do not confirm is left to read."""
    codes = {refusal["code"] for refusal in record[contract]}
    if not codes:
        missed = contract == "init" and record["edited_tests"]
        return "TO READ: accepted with edited tests" if missed else "accepted"
    if record.get("passes") is False:
        return "refused: the commit's own tests fail"
    if codes <= FROZEN and record["edited_tests"]:
        return "refused: it edits existing tests"
    if contract == "original" and record.get("passes_original_tests") is False:
        return "refused: the parent's tests fail on it"
    return f"TO READ: {record['commit']} {', '.join(sorted(codes))}"


def load(path):
    records = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
    if any(record["version"] > VERSION for record in records):
        sys.exit(f"{path} was written by a newer version of this script.")
    return records


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("clones", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--commits", type=int, default=10, help="for each project")
    parser.add_argument("--only", nargs="*", choices=PROJECTS, default=list(PROJECTS))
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
                record = {"version": VERSION, "project": name, "commit": commit}
                record |= replay(project, root, commit)
                with arguments.results.open("a") as results:
                    print(json.dumps(record), file=results)
    for contract in ("init", "original"):
        print(contract)
        found = ((r["project"], finding(r, contract)) for r in load(arguments.results))
        for (name, what), number in sorted(collections.Counter(found).items()):
            print(f"  {name:14}{number:3}  {what}")


if __name__ == "__main__":
    main()
