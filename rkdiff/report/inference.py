"""What `infer` found, on the terminal and as a page."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rkdiff.hardware.chip import Chip
from rkdiff.infer.findings import Doubt, InferredField, Scatter
from rkdiff.report.console import console, printable
from rkdiff.report.html import write_page
from rkdiff.report.prose import print_paragraph
from rkdiff.util.phrases import counted

_PLOT_ROWS, _PLOT_COLUMNS = 10, 60


@dataclass(frozen=True)
class InferenceReport:
    chip: Chip
    origin: str
    """Where the samples came from, in words."""
    samples: int
    fields: Sequence[InferredField]
    doubts: Sequence[Doubt] = ()
    left_out: Sequence[str] = ()
    folds_constants: bool = False
    """Constant bits are counted and not listed, as no register was asked for by name."""

    @property
    def listed(self) -> list[InferredField]:
        return [field for field in self.fields if not (self.folds_constants and field.kind == "constant")]

    @property
    def definitions(self) -> list[str]:
        found = {name: formula for field in self.fields for name, formula in field.definitions.items()}
        return [f"{name} = {formula}" for name, formula in found.items()]

    @property
    def summary(self) -> str:
        kinds = [field.kind for field in self.fields]
        counts = (
            f"{counted(kinds.count('formula'), 'formula')}, {counted(kinds.count('constant'), 'constant')}, "
            f"{counted(kinds.count('address'), 'address')} and {kinds.count('none found')} with none found"
        )
        return f"{counts}, from {counted(self.samples, 'one-task convolution')} for the {self.chip} ({self.origin})."

    def as_json(self) -> dict[str, Any]:
        return {
            "chip": self.chip.name,
            "samples": self.samples,
            "fields": [field.as_json() for field in self.fields],
            "doubts": [{"question": doubt.question, "shape": str(doubt.shape)} for doubt in self.doubts],
            "left_out": self.left_out,
        }


def title_of(field: InferredField) -> str:
    low, high = field.place
    place = f"{field.register.offset:#06x}[{high}:{low}]"
    return f"{place} {field.register.name}" + (f".{field.name}" if field.name else "")


def answer_of(field: InferredField) -> str:
    if field.kind == "constant":
        return f"constant {int(str(field.formula)):#x}"
    return {"address": "an address", "none found": "none found"}.get(field.kind, str(field.formula))


def remarks_on(field: InferredField) -> Iterator[str]:
    if field.tried:
        yield f"It held for {field.held} of {counted(field.tried, 'shape')} that the search had not seen."
    elif field.formula:
        yield f"It fits all {counted(field.fitted, 'sample')}, and none was left to test it on."
    if field.depends_on:
        yield f"The bits depend on {', '.join(field.depends_on)}."
    elif field.kind == "none found":
        yield "To see what the bits depend on, add streams whose shapes differ in one parameter."
    yield from map(doubt_text, field.doubts)


def doubt_text(doubt: Doubt) -> str:
    return f"To settle: {doubt.question}; add {doubt.shape}."


def scaled(scatter: Scatter) -> tuple[set[tuple[float, float]], range, range]:
    """The points as fractions of their ranges, and those ranges."""
    across, up = (range(min(values), max(values) + 1) for values in zip(*scatter.points, strict=True))
    width, height = max(len(across) - 1, 1), max(len(up) - 1, 1)
    return {((x - across[0]) / width, (y - up[0]) / height) for x, y in scatter.points}, across, up


def _plot(scatter: Scatter) -> Iterator[str]:
    points, across, up = scaled(scatter)
    cells = {(round(x * (_PLOT_COLUMNS - 1)), round(y * (_PLOT_ROWS - 1))) for x, y in points}
    labels = {0: up[0], _PLOT_ROWS - 1: up[-1]}
    for row in reversed(range(_PLOT_ROWS)):
        marks = "".join("*" if (column, row) in cells else " " for column in range(_PLOT_COLUMNS))
        yield f"{labels.get(row, ''):>12} |{marks}".rstrip()
    yield f"{'':>12} +{'-' * _PLOT_COLUMNS}"
    yield f"{'':>14}{scatter.against}, from {across[0]} to {across[-1]}"


def print_inference(report: InferenceReport) -> None:
    out = console()
    for field in report.listed:
        out.print(printable(title_of(field)), style="bold")
        out.print(f"  {printable(answer_of(field))}", style="cyan", soft_wrap=True)
        for remark in remarks_on(field):
            out.print(f"  {printable(remark)}", soft_wrap=True)
        for line in _plot(field.scatter) if field.scatter else ():
            out.print(line, soft_wrap=True)
    for number, definition in enumerate(report.definitions):
        out.print(f"{'' if number else 'where':<6}{printable(definition)}", soft_wrap=True)
    for line in (
        *map(doubt_text, report.doubts),
        *(f"Left out {reason}." for reason in report.left_out),
        report.summary,
    ):
        print_paragraph(out, line)


def write_inference(path: Path, report: InferenceReport) -> None:
    helpers = {function.__name__: function for function in (title_of, answer_of, remarks_on, doubt_text, scaled)}
    write_page(path, "inference.html", report=report, **helpers)
