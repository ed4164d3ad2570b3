"""NoLooseEnds: the change is connected to the rest of the project."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar

import attrs

from donegate._common.text import listing
from donegate._gate.built_in import BuiltIn
from donegate._gate.context import Context
from donegate._gate.verdict import Refusal

_MOST_REFUSED = 10  # names. The agent meets the rest at its next claim


@attrs.frozen(kw_only=True)
class NoLooseEnds(BuiltIn):
    """No code or template still uses a name that the change removed or renamed.

    Lesser findings stand beside "Accepted": in an application, a new function that only tests call;
    a model's column without a migration; and an edit that loosens a linter, a type checker or the
    CI workflow. It runs no command, and reads Python, JavaScript, TypeScript, Go and Rust.
    """

    needs_workspace: ClassVar[bool] = True
    read_only: ClassVar[bool] = True
    disputable: ClassVar[bool] = True

    name: str | None = None

    def begin(self, context: Context) -> None:
        from donegate._code.change.loose_ends.loosened import SETTINGS
        from donegate._code.change.tested.functions import keep_sources

        keep_sources(context)
        context.keep(context.files(*SETTINGS))

    def verify(self, context: Context) -> Iterator[Refusal]:
        from donegate._code.change.loose_ends.loosened import loosened
        from donegate._code.change.loose_ends.old_names import still_used
        from donegate._code.change.loose_ends.project import Project
        from donegate._code.change.loose_ends.unmigrated import unmigrated
        from donegate._code.change.loose_ends.unwired import only_tests_call

        project = Project(context)
        certain, doubtful = still_used(project)
        for gone, places in list(certain.items())[:_MOST_REFUSED]:
            yield Refusal(
                "old_name_used",
                f"{gone} is gone from {gone.path}, but is still used at {listing(places, 10)}.",
                "Bring those places up to date, or keep the old name too.",
                details={"name": str(gone), "places": places},
            )
        doubts = {
            "a name that is gone may still be used": [
                f"{gone} at {listing(places, 2)}" for gone, places in doubtful.items()
            ],
            "only tests call": list(map(str, only_tests_call(project))),
            "no migration adds or drops the column": unmigrated(context),
            "a check may now demand less": list(loosened(context)),
        }
        for doubt, found in doubts.items():
            if found:
                context.saw(f"{doubt}: {listing(found)}", caveat=True, found=found)
