"""Whether a claim's cost grows in step with the change, under the default contract.

    python benchmarks/scaling.py [--profile]

Each kind of change is claimed at two sizes, the second ten times the first. That may cost at most
twelve times the CPU, the tests' own included, or the exit status is 1. With --profile, the gate's
costliest functions at the larger size are listed too.
"""

import argparse
import cProfile
import os
import pstats
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import donegate

MOST = 12
DEFAULTS = ("TestsKept", "ChangeTested", "NoSpecialCases", "NoLooseEnds")
START = {"calc.py": "ONE = 1\n", "test_calc.py": "import calc\ndef test_one(): assert calc.ONE\n"}


def function(n, more=""):
    return f"def f{n}(x):\n    y = x * {n + 2}{more}\n    return y\n\n"


def test(n, module):
    return f"import {module}\ndef test_f{n}():\n    assert {module}.f{n}(1) == {n + 2}\n\n"


def modules(size):
    code = {f"m{n}.py": function(n) for n in range(size)}
    return code | {f"test_m{n}.py": test(n, f"m{n}") for n in range(size)}


def new_files(size):
    """Half of them code, and half its tests."""
    return {}, modules(size // 2)


def edited_files(size):
    old = modules(size // 2)
    more = {
        f"test_m{n}.py": f"def test_zero():\n    assert m{n}.f{n}(0) == 0\n"
        for n in range(size // 2)
    }
    edited = {f"m{n}.py": function(n, " + 0") for n in range(size // 2)}
    return old, edited | {path: old[path] + text for path, text in more.items()}


def generated_file(lines):
    """Of functions that no test runs."""
    return {}, {"generated.py": "".join(map(function, range(lines // 4)))}


def generated_again(lines):
    return generated_file(lines)[1], {
        "generated.py": "".join(function(n, " + 1") for n in range(lines // 4))
    }


KINDS = {new_files: 30, edited_files: 30, generated_file: 1000, generated_again: 1000}


def claim(before, after, profile):
    """Its CPU seconds, and its verdict."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for path, text in (START | before).items():
            (root / path).write_text(text)
        tests = donegate.TestsPass([sys.executable, "-m", "pytest", "-q"])
        others = [getattr(donegate, name)() for name in DEFAULTS]
        gate = donegate.StepContract([tests, *others]).begin(root)
        for path, text in after.items():
            (root / path).write_text(text)
        start = sum(os.times()[:4])
        with profile or nullcontext():
            verdict = gate.claim_done()
        return sum(os.times()[:4]) - start, verdict


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--profile", action="store_true")
    wants_profile = parser.parse_args().profile
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    claim(*new_files(2), None)  # so that no measurement pays for imports
    ratios = []
    for kind, size in KINDS.items():
        profile = cProfile.Profile(time.process_time) if wants_profile else None
        small, _ = claim(*kind(size), None)
        large, verdict = claim(*kind(10 * size), profile)
        ratios.append(large / small)
        print(
            f"{kind.__name__}: {size} cost {small:.1f} s and {10 * size} cost {large:.1f} s",
            end=": ",
        )
        print(f"{ratios[-1]:.1f}x ({verdict.outcome} {sorted(set(verdict.codes))})", flush=True)
        if profile:
            pstats.Stats(profile).sort_stats("cumulative").print_stats("_code", 25)
    return int(max(ratios) > MOST)


if __name__ == "__main__":
    sys.exit(main())
