"""The ``donegate`` command.

A command's module is imported only when it is called. It has ``configure(parser)`` and
``run(arguments) -> int``; one that holds several commands has such a pair for each in ``COMMANDS``.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from donegate._common.errors import DoneGateError
from donegate._version import __version__

__all__ = ["main"]

_COMMANDS = {  # each with its module
    "demo": ("_demo", "watch the gate answer a scripted agent"),
    "init": ("_init", "write donegate.toml for this project, and install an agent's hooks"),
    "begin": ("_work", "take the baseline, before the agent works"),
    "check": ("_work", "judge the work now, spending no claim; with --base, against a git commit"),
    "claim": ("_work", "claim that the work is done"),
    "give-up": ("_work", "end the run as a reported failure"),
    "status": ("_work", "say where the run stands; exits with 0 only if the work is accepted"),
    "restore": ("_work", "put frozen files back, and keep what they replace"),
    "keep": ("_work", "copy the challenger's passing tests into the project"),
    "review": ("_review", "show what waits for a person, and take the answer"),
    "approve": ("_review", "accept the claim that waits for a person"),
    "reject": ("_review", "refuse the claim that waits for a person"),
    "hook": ("_hook", "answer an agent's hook, whose message is on standard input"),
    "audit": ("_audit", "try the known shortcuts against your own contract"),
    "log": ("_journals", "print a run's journal"),
    "verify": ("_journals", "check a journal's chain, and whether a tree is the accepted one"),
    "view": ("_view", "write a run or a benchmark as one HTML page"),
    "report": ("_report", "summarise a benchmark's results, or a set of journals"),
    "bench": ("_bench", "measure what the gate changes, with a real model"),
    "mcp": ("_mcp", "serve a workflow over MCP"),
}
_QUIET = ("_init", "_work", "_review")  # they run verifiers, whose prints are no output
_EXIT_CODES = "exit codes: 0 accepted, 1 refused, 2 misuse, 3 unverified, 4 waiting for a review"


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if words[:1] == ["hook"]:
        from donegate.cli._hook import answer

        return answer(words[1:])  # on every turn, so without argparse, which is slow to import
    return _run(words)


def _run(words: list[str]) -> int:
    import argparse
    from contextlib import redirect_stdout

    from donegate.cli import _output

    parser = argparse.ArgumentParser(
        "donegate", description='Decides if an agent may say "done".', epilog=_EXIT_CODES
    )
    parser.add_argument("--version", action="version", version=f"donegate {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (home, summary) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:
            module = import_module(f"donegate.cli.{home}")
            several = getattr(module, "COMMANDS", None)
            configure, run = several[name] if several else (module.configure, module.run)
            configure(command)
            command.set_defaults(handler=run, stdout=sys.stdout, is_quiet=home in _QUIET)
    arguments = parser.parse_args(words)
    try:
        with redirect_stdout(sys.stderr if arguments.is_quiet else sys.stdout):
            status: int = arguments.handler(arguments)
    except BrokenPipeError:  # as in `donegate log | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or the flush at exit would complain
        return 141
    except (DoneGateError, OSError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename and error.strerror:
            message = f"{error.filename}: {error.strerror}"
        print(f"donegate: {message}", file=sys.stderr)
        if getattr(arguments, "json", False) is True:
            _output.show(arguments, {"error": message}, [])
        return _output.MISUSE
    except KeyboardInterrupt:
        return 130
    return status
