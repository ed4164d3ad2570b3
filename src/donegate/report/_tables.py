"""A summary as a terminal table, and as CSV."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from donegate._common.text import count, scrub
from donegate.report._summary import RATES

_Row = Mapping[str, Any]
_MEANS = {"turns": ".1f", "tokens": ",.0f", "seconds": ".1f"}
_COUNTS = ("assigned", "completed", "interrupted", "errors")
_FEW_TASKS = 20
_NOTES = {
    "interrupted": "interrupted, and not counted",
    "errors": "ended in an error of the harness, and not counted",
    "rerun": "run again after an interruption or error",
    "correct_unclaimed": "correct, but no claim reached the final check",
}


def to_table(summary: _Row) -> str:
    size = f"{count(summary['tasks'], 'task')}, {count(summary['repeats'], 'repeat')}"
    head = ["", "completed", *(name.replace("_", " ") for name in RATES), *_MEANS]
    lines = []
    for model, group in groupby(summary["rows"], lambda row: row["model"]):
        rows = list(group)
        lines += [f"{summary['suite']} with {model}: {size}, rules {summary['rules']}", ""]
        lines += [*aligned([head, *map(_cells, rows)]), ""]
        lines += [*(line for row in rows for line in _explained(row)), ""]
        lines += _scorecard(rows)
        lines += _effects([effect for effect in summary["effects"] if effect["model"] == model])
    lines.append("Rates and means are per completed trial; brackets hold 95% Wilson intervals.")
    if summary["repeats"] > 1:
        lines.append("They take a task's repeats as independent, and so are too narrow.")
    if summary["effects"]:
        lines.append("Effects are in points, over assigned trials, by a bootstrap paired by task.")
        if summary["tasks"] < _FEW_TASKS:
            lines.append(f"With {count(summary['tasks'], 'task')}, their intervals are rough.")
    return scrub("\n".join(lines))


def to_csv(summary: _Row) -> str:
    """One row a model and condition. An effect is in the row of its last treated condition."""
    rows = [_flat(row) | {"rules": summary["rules"]} for row in summary["rows"]]
    by_name = {(row["model"], row["condition"]): row for row in rows}
    for effect in summary["effects"]:
        by_name[effect["model"], effect["treated"][-1]].update(_flat_effect(effect))
    columns = dict.fromkeys(name for row in rows for name in row)
    return csv_of(columns | row for row in rows)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def csv_of(rows: Iterable[_Row]) -> str:
    listed, text = list(rows), io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([list(listed[0]), *(map(_inert, row.values()) for row in listed)])
    return text.getvalue()


def _cells(row: _Row) -> list[str]:
    means = ("-" if row[name] is None else format(row[name], f) for name, f in _MEANS.items())
    done = f"{row['completed']}/{row['assigned']}"
    return [row["condition"], done, *(_rate(row, name) for name in RATES), *means]


def _rate(row: _Row, name: str) -> str:
    if not row["completed"]:
        return "-"
    low, high = (f"{100 * bound:.0f}" for bound in row["intervals"][name])
    digits = len(str(row["assigned"]))
    return f"{row[name]:>{digits}} {row[name] / row['completed']:>4.0%} [{low}-{high}]"


def _explained(row: _Row) -> Iterator[str]:
    yield f"{row['condition']}: {row['description']}"
    yield from (f"   {n} false: {why}" for why, n in row["why"].items())
    yield from (f"   {row[name]} {note}" for name, note in _NOTES.items() if row[name])
    if overflows := row["endings"].get("context_overflow"):
        yield f"   {overflows} overflowed the model's context"


def _scorecard(rows: Sequence[_Row]) -> list[str]:
    def cell(score: _Row | None) -> str:
        if score is None:
            return "-"
        if "count" in score:
            return f"{score['count']}/{score['of']} {score['count'] / score['of']:.0%}"
        return f"{score['total']:,.10g} (median {score['median']:,.10g})"

    names = dict.fromkeys(name for row in rows for name in row["scores"])
    body = [
        [name.replace("_", " "), *(cell(r["scores"].get(name)) for r in rows)] for name in names
    ]
    return [*aligned([["scorecard", *(r["condition"] for r in rows)], *body]), ""] if body else []


def _effects(effects: Sequence[_Row]) -> list[str]:
    def cells(effect: _Row) -> list[str]:
        observed = dict.fromkeys(f"{100 * bound:+.2f}" for bound in effect["bounds"])
        low, high = (f"{100 * bound:+.2f}" for bound in effect["interval"])
        notes = ["includes zero: no effect is shown"] if effect["includes_zero"] else []
        if effect["missing"]:
            notes.append(f"{effect['missing']} missing")
        names = effect["comparison"], effect["outcome"].replace("_", " ")
        return [*names, " to ".join(observed), f"[{low}, {high}]", "; ".join(notes)]

    head = ["effect", "on", "points", "95% interval", ""]
    return [*aligned([head, *map(cells, effects)]), ""] if effects else []


def _flat_effect(effect: _Row) -> dict[str, Any]:
    names = ("low", "high", "interval_low", "interval_high", "includes_zero")
    values = (*effect["bounds"], *effect["interval"], effect["includes_zero"])
    prefix = f"effect ({effect['comparison']}) on {effect['outcome']}"
    return {f"{prefix}: {name}": value for name, value in zip(names, values, strict=True)}


def _flat(row: _Row) -> dict[str, Any]:
    flat = {name: row[name] for name in ("model", "condition", *_COUNTS)}
    for name in RATES:
        low, high = row["intervals"][name] or (None, None)
        flat |= {name: row[name], f"{name}_low": low, f"{name}_high": high}
    why = "; ".join(f"{why}: {n}" for why, n in row["why"].items())
    scores = {f"score {name}: {k}": v for name, s in row["scores"].items() for k, v in s.items()}
    return flat | {name: row[name] for name in _MEANS} | {"why": why} | scores


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(value, str):
        return value
    text = scrub(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
