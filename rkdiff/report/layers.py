"""`layers` on the terminal."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rkdiff.network.results import Layer, LayersReport
from rkdiff.numerics.deviation import Deviation
from rkdiff.report import layer_words as words
from rkdiff.report.console import console, printable, table
from rkdiff.report.prose import print_paragraph

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

_STYLES = {"defect": "bold red", "poor scale": "bold yellow", "unchecked": "dim", "exact": "green", "rounding": "green"}
_OTHER_COLUMNS = 62
_TYPE_WIDTH = 9
_GROWTH_WIDTH = 7
_BAR_WIDTH = 40
_FINDINGS_SHOWN = 8
_LINES_SHOWN = 8


def print_layers(report: LayersReport) -> None:
    out = console()
    print_paragraph(out, words.provenance(report))
    out.print()
    out.print(_table(report.layers, max(out.width - _OTHER_COLUMNS, 10)))
    units = sorted({layer.inherited.unit for layer in report.layers if layer.inherited})
    meanings = {"steps": "quantisation steps", "ulps": "ulps (fp16's spacing at the tensor's peak)"}
    if units:
        print_paragraph(
            out, f"Errors are the largest in each tensor, in {' or '.join(map(meanings.__getitem__, units))}."
        )
    _print_histogram(out, report)
    notable = [layer for layer in report.layers if words.is_notable(layer)]
    notable.sort(key=lambda layer: (layer is not report.failure, -layer.judgement.severity))
    for layer in notable[:_FINDINGS_SHOWN]:
        out.print()
        print_finding(out, layer)
    if len(notable) > _FINDINGS_SHOWN:
        out.print(f"\n{len(notable) - _FINDINGS_SHOWN} more findings are in --json and --html.")
    out.print()
    for remark in words.remarks(report):
        print_paragraph(out, remark)
    worst = max(report.layers, key=lambda layer: layer.judgement.severity, default=None)
    print_paragraph(out, f"[{report.produced_by}]", words.headline(report), _STYLES[worst.verdict] if worst else "")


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


def _table(layers: Sequence[Layer], name_width: int) -> Table:
    from rich.text import Text

    result = table("Layer", "Op", "Adds", "Inherits", "Growth", "ms", "Ref ms", "Verdict")
    for column in (2, 3, 5, 6):
        result.columns[column].justify = "right"
    worst = max((layer.inherited.relative for layer in layers if layer.inherited), default=0) or 1
    for layer in layers:
        name = printable(layer.name).replace("\n", " ")
        growth = math.ceil(_GROWTH_WIDTH * (layer.inherited.relative / worst)) if layer.inherited else 0
        verdict = {"stand-in": "stand-in", "cpu": "on CPU"}.get(layer.device) if layer.verdict == "unchecked" else ""
        result.add_row(
            # The ends of names differ where their starts are a shared path.
            name if len(name) <= name_width else f"..{name[2 - name_width :]}",
            printable(layer.type)[:_TYPE_WIDTH],
            _largest(layer.added),
            _largest(layer.inherited),
            "#" * growth,
            words.milliseconds(layer.seconds),
            words.milliseconds(layer.reference_seconds),
            Text(verdict or layer.verdict, _STYLES[layer.verdict]),
        )
    return result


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
