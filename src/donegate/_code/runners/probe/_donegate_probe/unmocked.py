"""``os`` and ``os.path`` as they were when the process started.

Tests replace these modules' functions, and count the calls. The probe runs in the middle of a
test, whenever that imports something, so it must neither call a mock nor believe one.
"""

from __future__ import annotations

import os as _os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_Function = type(_os.getenv)


class _Copy:
    """A module's names. Its functions are made anew, so that they call each other's copies."""

    def __init__(self, module: Any) -> None:
        names = vars(self)
        names.update(vars(module))
        for name, old in vars(module).items():
            if type(old) is _Function and old.__module__ in (module.__name__, "genericpath"):
                new = _Function(old.__code__, names, name, old.__defaults__, old.__closure__)
                new.__kwdefaults__ = old.__kwdefaults__
                names[name] = new


if TYPE_CHECKING:
    import os as os
else:
    os = _Copy(_os)
    os.path = _Copy(_os.path)
    os.path.os = os
