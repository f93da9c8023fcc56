"""`layers` on the terminal."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from rkdiff.network.results import Layer, LayersReport
from rkdiff.numerics.deviation import Deviation
from rkdiff.report import layer_words as words
from rkdiff.report.console import console, printable, table
from rkdiff.report.prose import print_paragraph

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

_STYLES = {
    "defect": "bold red", "poor scale": "bold yellow", "clipped": "yellow", "approximation": "cyan",
    "unchecked": "bold magenta", "exact": "green", "rounding": "green",
}  # fmt: skip
_HEADLINE_STYLES = {"bad": "bold red", "warn": "bold yellow", "good": "green"}
_OTHER_COLUMNS = 52
_OPTIONAL_COLUMN = 8
_TYPE_WIDTH = 9
_GROWTH_WIDTH = 7
_BAR_WIDTH = 40
_LINES_SHOWN = 8


def print_layers(report: LayersReport) -> None:
    out = console()
    print_paragraph(out, words.provenance(report))
    if report.outputs:
        out.print()
        out.print(_outputs(report))
    findings = words.leading(report.findings)
    for layer in findings:
        out.print()
        print_finding(out, layer)
    if len(report.findings) > len(findings):
        out.print(f"\n{len(report.findings) - len(findings)} more findings are in --json and --html.")
    out.print()
    out.print(_table(report, out.width))
    units = sorted({layer.inherited.unit for layer in report.layers if layer.inherited})
    meanings = {"steps": "quantisation steps", "ulps": "ulps (fp16's spacing at the tensor's peak)"}
    if units:
        legend = f"Errors are the largest in each tensor, in {' or '.join(map(meanings.__getitem__, units))}."
        if any(layer.cost is not None for layer in report.layers):
            legend += " Cost is the error over signal (rms) that a layer alone causes in an output."
        print_paragraph(out, legend)
    _print_histogram(out, report)
    out.print()
    for remark in words.remarks(report):
        print_paragraph(out, remark)
    print_paragraph(out, f"[{report.produced_by}]", words.headline(report), _HEADLINE_STYLES[words.tone(report)])


def _outputs(report: LayersReport) -> Table:
    from rich.text import Text

    rows = [words.output_cells(output, report) for output in report.outputs]
    judged = any(verdict for _, _, verdict in rows)
    result = table("Output", "Cosine", "Largest error", *(["Result"] if judged else []))
    result.columns[2].justify = "right"
    for output, (cosine, largest, verdict) in zip(report.outputs, rows, strict=True):
        cell = Text(verdict, "green" if verdict == "pass" else "bold red")
        result.add_row(_shortened(output.name, 36), cosine, largest, *([cell] if judged else []))
    return result


def print_finding(out: Console, layer: Layer) -> None:
    print_paragraph(out, words.finding(layer), f"{layer.verdict}: {layer.name} ({layer.type}):", _STYLES[layer.verdict])
    if len(layer.nodes) > 1:
        print_paragraph(out, ", ".join(layer.nodes), "  nodes:")
    if layer.ops and layer.verdict == "defect":
        print_paragraph(out, "; ".join(filter(None, (", ".join(layer.ops), words.task_list(layer.tasks)))), "  ops:")
    for place in dict.fromkeys(map(words.clue_place, layer.clues)):
        if place:
            print_paragraph(out, "", f"  {place}", "bold")
        for clue in layer.clues:
            if words.clue_place(clue) == place:
                print_paragraph(out, clue.message, f"{'    ' if place else '  '}{clue.source}:")
    if layer.fault:
        print_lines(out, "log", layer.fault.log[-_LINES_SHOWN:])
        print_lines(out, "backtrace", layer.fault.backtrace[:_LINES_SHOWN])


def print_lines(out: Console, title: str, lines: Sequence[str]) -> None:
    if lines:
        out.print(f"  {title}:")
        for line in lines:
            out.print(f"    {printable(line)}", soft_wrap=True)


def _table(report: LayersReport, width: int) -> Table:
    from rich.text import Text

    layers = report.layers
    optional: dict[str, Callable[[Layer], str]] = {}
    if any(layer.cost is not None for layer in layers):
        optional["Cost"] = words.cost
    if any(layer.against_one_core for layer in layers):
        optional["1 core"] = lambda layer: (
            _largest(layer.against_one_core) if layer.differs_by_cores else "same" if layer.against_one_core else "-"
        )
    if words.shows_times(report):
        optional["ms"] = lambda layer: words.milliseconds(layer.seconds)
        optional["Ref ms"] = lambda layer: words.milliseconds(layer.reference_seconds)
    result = table("Layer", "Op", "Adds", "Inherits", "Growth", *optional, "Verdict")
    for column in (2, 3, *range(5, 5 + len(optional))):
        result.columns[column].justify = "right"
    worst = max((layer.inherited.relative for layer in layers if layer.inherited), default=0) or 1
    name_width = max(width - _OTHER_COLUMNS - _OPTIONAL_COLUMN * len(optional), 10)
    for layer in layers:
        growth = math.ceil(_GROWTH_WIDTH * (layer.inherited.relative / worst)) if layer.inherited else 0
        on_cpu = layer.verdict == "unchecked" and layer.device == "cpu"
        result.add_row(
            _shortened(layer.name, name_width),
            printable(layer.type)[:_TYPE_WIDTH],
            _largest(layer.added),
            _largest(layer.inherited),
            "#" * growth,
            *(cell(layer) for cell in optional.values()),
            Text("on CPU", "dim") if on_cpu else Text(layer.verdict, _STYLES[layer.verdict]),
        )
    return result


def _shortened(name: str, width: int) -> str:
    """The ends of names differ where their starts are a shared path."""
    name = printable(name).replace("\n", " ")
    return name if len(name) <= width else f"..{name[2 - width :]}"


def _largest(deviation: Deviation | None) -> str:
    return "-" if deviation is None else "inf" if deviation.non_finite else words.brief(deviation.max)


def _print_histogram(out: Console, report: LayersReport) -> None:
    """Of the error that the failing layer adds, or else of the error at the end."""
    failure = report.failure
    if failure and failure.added and failure.added.max:
        title, deviation = f"Error added by {failure.name}", failure.added
    elif report.layers and (last := report.layers[-1]).inherited and last.inherited.max:
        title, deviation = f"Error at the end, in {last.tensor}", last.inherited
    else:
        return
    out.print()
    print_paragraph(out, f"{title} ({deviation.unit}):")
    labels, counts = words.histogram_bins(deviation)
    for label, count in zip(labels, counts, strict=True):
        out.print(f"{label:>8} {count:>9,} {'#' * math.ceil(_BAR_WIDTH * count / max(counts))}".rstrip())
