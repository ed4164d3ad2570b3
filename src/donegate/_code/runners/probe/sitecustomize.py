"""Python imports this at start-up. It starts the probe, then gives way to any real one."""

import os
import sys

if sys.version_info >= (3, 7):  # noqa: UP036 - this runs in the project's interpreter
    import importlib.machinery
    import importlib.util

    if "_DONEGATE_ROOTS" in os.environ:
        importlib.import_module("_donegate_probe.imports").install()

    _others = [p for p in sys.path if not os.path.isdir(os.path.join(p, "_donegate_probe"))]
    _spec = importlib.machinery.PathFinder.find_spec("sitecustomize", _others)
    if _spec and _spec.loader:
        sys.modules["sitecustomize"] = importlib.util.module_from_spec(_spec)
        _spec.loader.exec_module(sys.modules["sitecustomize"])
