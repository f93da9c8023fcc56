"""A diff on the terminal."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from rkdiff.compare.diff import Diff
from rkdiff.compare.results import NO_EFFECT, UNTESTED, Difference
from rkdiff.compare.trial import Outcome
from rkdiff.report.console import console, printable, table
from rkdiff.report.diff_data import RANK_TONES, op_rows, verdict
from rkdiff.report.outcome_text import INDENT, print_blame, print_outcome
from rkdiff.report.outcomes import STYLES
from rkdiff.report.prose import SEVERITY_STYLES, print_paragraph
from rkdiff.report.values import origin_text, side_text
from rkdiff.trace import Trace
from rkdiff.util.phrases import counted, numbered, ranges

if TYPE_CHECKING:
    from rich.console import Console

_MOST_LINES = 12
_MOST_NAMES = 8
_MOST_ROWS = 300
_NEGATIVE = re.compile(r"0x[0-9a-f]+\((-\d+)\)")
"""Its stored bits would wrap a row."""


def print_diff(diff: Diff) -> None:
    out, (title, text, tone) = console(), verdict(diff)
    print_paragraph(out, text, f"{title}.", STYLES[tone])
    for letter, trace, outcome in zip("AB", diff.traces, diff.outcomes, strict=True):
        out.print()
        _print_side(out, letter, trace, outcome)
    buffers = diff.comparison.buffers
    shown = buffers if len(buffers) <= 3 else [buffer for buffer in buffers if buffer.status != "equal"]
    lines = [f"{buffer.name}: {buffer.message}." for buffer in shown]
    lines += [f"{counted(len(buffers) - len(shown), 'constant buffer')} are equal."] * (len(shown) < len(buffers))
    _print_lines(out, "Buffers", lines)
    _print_lines(out, "Apart from fields", [remark.message for remark in diff.comparison.remarks])
    changed = [row for row in op_rows(diff) if row.fields or row.tasks_a != row.tasks_b]
    _print_lines(
        out,
        "Ops",
        [
            f"{row.name}: {row.tasks_a} against {counted(row.tasks_b, 'task')}, {counted(len(row.fields), 'field')}"
            for row in changed
        ],
    )
    for rank, differences in groupby(diff.differences, lambda difference: difference.rank):
        out.print()
        heading = "Fields" if all(difference.rank == UNTESTED for difference in diff.differences) else rank.capitalize()
        out.print(heading, style=STYLES[RANK_TONES[rank]])
        _print_differences(out, list(differences))
    if diff.blame and (
        not diff.blame.same_tiling
        or not diff.blame.complete
        or any(cause.kind != "field" for cause in diff.blame.causes)
    ):
        out.print()
        print_blame(out, diff.blame, diff.traces[0].origin.chip)


def print_progress(before: Diff, after: Diff) -> None:
    """What an edit fixed or broke."""
    old, new = (
        {difference.field: (difference.a, difference.b) for difference in diff.differences} for diff in (before, after)
    )
    lists = {
        ("Fixed:", "good"): [field for field in old if field not in new],
        ("Broke:", "bad"): [field for field in new if field not in old],
        ("Changed:", "warn"): [field for field in new if new[field] != old.get(field, new[field])],
    }
    out = console()
    out.print()
    for (label, tone), fields in lists.items():
        if fields:
            print_paragraph(out, ", ".join(fields), label, STYLES[tone])
    statuses = [diff.outcomes[1].status for diff in (before, after)]
    if statuses[0] != statuses[1]:
        print_paragraph(out, f"was {statuses[0]}, is now {statuses[1]}", "Result:", "bold")
    elif not any(lists.values()):
        out.print("The edit changed no field.")


def _print_side(out: Console, letter: str, trace: Trace, outcome: Outcome) -> None:
    print_paragraph(out, trace.origin.label, letter, "bold")
    print_paragraph(out, origin_text(trace), INDENT)
    print_outcome(out, outcome, "  Result:")
    findings = sorted(outcome.findings, key=lambda finding: not finding.is_error)
    for finding in findings[:3]:
        place = f"{numbered('task', finding.tasks)}, {finding.field or finding.rule}"
        print_paragraph(
            out, f"{place}: {finding.problem}", f"  Lint {finding.severity}:", SEVERITY_STYLES[finding.severity]
        )
    if len(findings) > 3:
        print_paragraph(out, f"`rkdiff lint` lists {len(findings) - 3} more.", INDENT)
    errors = [line for line in dict.fromkeys(trace.log) if line.startswith("E ")]
    for note in (*trace.notes, *errors[:3], *(trace.failure.backtrace[:5] if trace.failure else ())):
        print_paragraph(out, note, "  Note:")


def _print_lines(out: Console, heading: str, lines: Sequence[str]) -> None:
    if lines:
        out.print()
        out.print(heading, style="bold")
    for line in lines[:_MOST_LINES]:
        print_paragraph(out, line, INDENT)
    _print_rest(out, len(lines) - _MOST_LINES)


def _print_rest(out: Console, count: int) -> None:
    if count > 0:
        out.print(f"  and {count:,} more; --html and --json have all")


def _is_lone_zero(found: Difference) -> bool:
    return found.kind != "value" and not any(variant.a or variant.b for variant in found.variants)


def _print_differences(out: Console, differences: list[Difference]) -> None:
    zeros = list(filter(_is_lone_zero, differences))
    rest = [found for found in differences if not _is_lone_zero(found)]
    tiled = [found for found in rest if found.from_tiling and not found.why]
    rows = [found for found in rest if found.why or not found.from_tiling]
    rows, hidden = rows[:_MOST_ROWS], len(rows) - _MOST_ROWS
    if rows:
        grid = table("Field", "A", "B", "A's tasks")
        grid.columns[0].no_wrap = max(len(found.field) for found in rows) < out.width * 2 // 3
        for found in rows:
            tasks = ranges((task for task, _ in found.pairs), 2)
            values = (_NEGATIVE.sub(r"\1", side_text(found, side)) for side in (0, 1))
            grid.add_row(*map(printable, (found.field, *values, tasks)))
        out.print(grid)
    _print_rest(out, hidden)
    remarks: dict[str, list[str]] = {}
    for found in rows:
        for text in filter(
            None, (found.why, found.note, found.rule and found.rank != NO_EFFECT and f"Rule: {found.rule}")
        ):
            remarks.setdefault(str(text), []).append(found.field.rpartition(".")[2])
    for text, names in remarks.items():
        print_paragraph(out, text, f"  {', '.join(names)}:", "bold")
    lists = {"Follow from the tiling:": tiled}
    lists |= {
        f"Zero in {ours}, not written in {theirs}:": [found for found in zeros if found.kind == f"only_{ours.lower()}"]
        for ours, theirs in ("AB", "BA")
    }
    for label, members in lists.items():
        if members:
            more = f" and {len(members) - _MOST_NAMES} more" * (len(members) > _MOST_NAMES)
            print_paragraph(out, ", ".join(found.field for found in members[:_MOST_NAMES]) + more, f"  {label}", "bold")
