"""The result of executing a stream, on the terminal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from rkdiff.compare.results import Blame, Cause
from rkdiff.compare.trial import Outcome
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.numerics.numbers import Numbers
from rkdiff.report.outcomes import STYLES, TONES, headline, particulars
from rkdiff.report.prose import print_paragraph
from rkdiff.report.values import value_text
from rkdiff.util.phrases import numbered

if TYPE_CHECKING:
    from rich.console import Console

INDENT = " "
"""As a label, it sets a paragraph under the one before."""
_HEAT_ROWS = 8
_BAR_WIDTH = 40


def print_outcome(out: Console, outcome: Outcome, label: str) -> None:
    print_paragraph(out, headline(outcome), label, STYLES[TONES[outcome.status]])
    if text := particulars(outcome):
        print_paragraph(out, text, INDENT)


def print_histogram(out: Console, numbers: Numbers) -> None:
    out.print("Error in steps" if numbers.step else "Error", style="bold")
    counts = list(numbers.histogram.items())
    while len(counts) > 1 and not counts[-1][1]:
        counts.pop()
    for label, count in counts:
        bar = "#" * -(-count * _BAR_WIDTH // max(numbers.total, 1))
        out.print(f"  {label.replace('≤', '<='):>7} {count:>11,} {bar}".rstrip())


def print_heat(out: Console, numbers: Numbers) -> None:
    channels, rows = numbers.extent
    out.print(f"Channels 0-{channels - 1} across, rows 0-{rows - 1} down (. right, X wrong)", style="bold")
    for band in np.array_split(numbers.heat.T, min(_HEAT_ROWS, numbers.heat.shape[1])):
        out.print("  " + "".join("X" if excess > 1 else "." for excess in band.max(axis=0)))


def print_causes(out: Console, causes: Sequence[Cause], chip: str) -> None:
    for cause in causes:
        values = (
            ""
            if cause.good is None and cause.bad is None
            else " instead of ".join(_value(chip, cause.field, value) for value in (cause.bad, cause.good))
        )
        where = " in ".join(filter(None, (values, numbered("task", cause.tasks) if cause.tasks else "")))
        label = "Suspect (from lint, not confirmed by a run):" if cause.kind == "lint" else "Cause:"
        print_paragraph(out, f"{cause.field}{', ' * bool(where)}{where}. {cause.message}", label, "bold red")


def print_blame(out: Console, blame: Blame, outcome: Outcome, chip: str) -> None:
    print_causes(out, blame.causes, chip)
    if outcome.diagnosis:
        print_paragraph(out, f"{outcome.diagnosis[0].upper()}{outcome.diagnosis[1:]}.", "Cause:", "bold red")
    elif blame.has_gap and not blame.causes:
        print_paragraph(out, "The tiles leave a gap: no task writes the values that are wrong.", "Cause:", "bold red")
    elif not blame.causes:
        print_paragraph(
            out, "No single field, buffer or repair that was tried accounts for the result.", "Cause:", "bold yellow"
        )
    if blame.first_wrong_task is not None and not (blame.same_tiling and blame.complete):
        place = f"The first task whose output is wrong is task {blame.first_wrong_task}."
        print_paragraph(out, f"The tilings differ. {place}" if not blame.same_tiling else place)
    if blame.refused:
        kept = f"Lint kept {blame.refused} of {blame.runs} mixtures from the board; those ran on the software NPU."
        print_paragraph(out, kept)


def _value(chip: str, name: str, stored: int | None) -> str:
    return "nothing" if stored is None else value_text(schema_of(chip).fields.get(name), stored)
