"""A diff on the terminal."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from rkdiff.compare.diff import Diff
from rkdiff.compare.results import BREAKS, UNTESTED, Difference
from rkdiff.compare.trial import Outcome
from rkdiff.cost import Cost
from rkdiff.linter import Finding
from rkdiff.report.console import console, printable, table
from rkdiff.report.diff_data import RANK_TONES, op_rows
from rkdiff.report.outcome_text import INDENT, print_causes, print_outcome
from rkdiff.report.outcomes import STYLES, shown_findings
from rkdiff.report.prose import SEVERITY_STYLES, print_paragraph
from rkdiff.report.values import origin_text, side_text
from rkdiff.report.verdict import folded, verdict
from rkdiff.trace import Trace
from rkdiff.util.phrases import counted, numbered, ranges

if TYPE_CHECKING:
    from rich.console import Console

_MOST_LINES = 12
_MOST_NAMES = 4
_MOST_ROWS = 300
_NEGATIVE = re.compile(r"0x[0-9a-f]+\((-\d+)\)")
"""Its stored bits would wrap a row."""


def print_diff(diff: Diff) -> None:
    out, (title, text, tone), fields = console(), verdict(diff), folded(diff.differences)
    print_paragraph(out, text, f"{title}.", STYLES[tone])
    _print_ranks(out, fields.causes)
    if diff.blame and (
        others := [cause for cause in diff.blame.causes if cause.field not in {found.field for found in fields.causes}]
    ):
        out.print()
        print_causes(out, others, diff.traces[0].origin.chip)
    for letter, trace, outcome, cost in zip("AB", diff.traces, diff.outcomes, diff.costs, strict=True):
        out.print()
        _print_side(out, letter, trace, outcome, cost)
    _print_ranks(out, fields.rows)
    groups = {"Follow from the tiling:": fields.tiled} | {
        f"Never written by {letter}:": members for letter, members in fields.unwritten.items()
    }
    if any(groups.values()):
        out.print()
    for label, members in groups.items():
        if names := list(
            dict.fromkeys(found.field if found.kind == "value" else found.field.partition(".")[0] for found in members)
        ):
            more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
            print_paragraph(out, ", ".join(names[:_MOST_NAMES]) + more, label, "bold")
    changed = [row for row in op_rows(diff) if row.fields or row.tasks_a != row.tasks_b]
    _print_lines(
        out,
        "Ops",
        [
            f"{row.name}: {row.tasks_a} against {counted(row.tasks_b, 'task')}, {counted(len(row.fields), 'field')}"
            for row in changed
        ],
    )
    buffers = diff.comparison.buffers
    shown = buffers if len(buffers) <= 3 else [buffer for buffer in buffers if buffer.status != "equal"]
    lines = [f"{buffer.name}: {buffer.message}." for buffer in shown]
    if len(shown) < len(buffers):
        lines.append(f"{len(buffers) - len(shown):,} of {len(buffers):,} buffers are equal.")
    _print_lines(out, "Apart from fields", [*(remark.message for remark in diff.comparison.remarks), *lines])


def _print_ranks(out: Console, differences: list[Difference]) -> None:
    untested = all(difference.rank == UNTESTED for difference in differences)
    for rank, members in groupby(differences, lambda difference: difference.rank):
        out.print()
        out.print("Fields" if untested else rank.capitalize(), style=STYLES[RANK_TONES[rank]])
        _print_differences(out, list(members))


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


def _print_side(out: Console, letter: str, trace: Trace, outcome: Outcome, cost: Cost | None) -> None:
    print_paragraph(out, trace.origin.label, letter, "bold")
    print_paragraph(out, origin_text(trace), INDENT)
    print_outcome(out, outcome, "  Result:")
    if cost:
        print_paragraph(out, str(cost), "  Estimate:")
    by_rule: dict[str, list[Finding]] = {}
    for finding in shown_findings(outcome):
        by_rule.setdefault(finding.rule, []).append(finding)
    for finding, *alike in list(by_rule.values())[:3]:
        place = f"{numbered('task', finding.tasks)}, {finding.field or finding.rule}"
        more = f" Likewise {len(alike)} more." if alike else ""
        print_paragraph(
            out, f"{place}: {finding.problem}{more}", f"  Lint {finding.severity}:", SEVERITY_STYLES[finding.severity]
        )
    if len(by_rule) > 3:
        print_paragraph(out, f"`rkdiff lint` has findings under {counted(len(by_rule) - 3, 'more rule')}.", INDENT)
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


def _print_differences(out: Console, differences: list[Difference]) -> None:
    rows = differences[:_MOST_ROWS]
    grid = table("Field", "A", "B", "A's tasks")
    grid.columns[0].no_wrap = max(len(found.field) for found in rows) < out.width * 2 // 3
    for found in rows:
        tasks = ranges((task for task, _ in found.pairs), 2)
        values = (_NEGATIVE.sub(r"\1", side_text(found, side)) for side in (0, 1))
        grid.add_row(*map(printable, (found.field, *values, tasks)))
    out.print(grid)
    _print_rest(out, len(differences) - len(rows))
    remarks: dict[str, list[str]] = {}
    for found in rows:
        # The generator's rule matters where the value may be a mistake.
        matters = found.lint or found.rank in (BREAKS, UNTESTED)
        rule = f"Rule: {found.rule}" if found.rule and matters else ""
        for text in filter(None, (found.why, found.note, rule)):
            remarks.setdefault(text, []).append(found.field.rpartition(".")[2])
    for text, names in remarks.items():
        print_paragraph(out, text, f"  {', '.join(dict.fromkeys(names))}:", "bold")
