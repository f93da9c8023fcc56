"""The sentences and numbers that the terminal and the page of `layers` share."""

from __future__ import annotations

from collections.abc import Sequence

from rkdiff.network.results import Clue, Layer, LayersReport
from rkdiff.numerics.deviation import Deviation
from rkdiff.util.phrases import counted, numbered


def headline(report: LayersReport) -> str:
    if defect := report.first("defect"):
        return f"First defect: {defect.name} ({defect.type})"
    if poor := report.failure or report.first("poor scale"):
        return f"No defect, but a poor scale at {poor.name} ({poor.type})"
    checked = sum(layer.verdict != "unchecked" for layer in report.layers)
    return f"No defect in {counted(checked, 'layer')}" if checked else "No layer could be checked"


def provenance(report: LayersReport) -> str:
    build = f", built by {report.build}" if report.build else ""
    return f"{report.model}{build}: {report.produced_by} against {report.reference}, on {report.inputs}."


def remarks(report: LayersReport) -> list[str]:
    lines = []
    checked = [layer.added for layer in report.layers if layer.added and layer.verdict != "unchecked"]
    last = next((layer.inherited for layer in reversed(report.layers) if layer.inherited), None)
    if last and checked and all(layer.verdict not in ("defect", "poor scale") for layer in report.layers):
        most = max((each for each in checked if each.unit == last.unit), key=lambda each: each.max, default=last)
        if last.max > most.max:
            lines.append(
                f"No layer adds more than {amount(most)}. That the last is off by up to {amount(last)} "
                f"(cosine {last.cosine:.5f}) is rounding that has added up."
            )
    if any(layer.fault and layer.stood_in for layer in report.layers):
        lines.append("Where the delegate failed, the reference's result stands in for the layers after it.")
    if unchecked := sum(layer.verdict == "unchecked" for layer in report.layers):
        lines.append(f"Not checked: {unchecked} of {counted(len(report.layers), 'layer')}.")
    if report.seconds is not None and report.reference_seconds is not None:
        times = milliseconds(report.seconds), milliseconds(report.reference_seconds)
        lines.append(f"Whole model: {times[0]} ms ({report.produced_by}), {times[1]} ms ({report.reference}).")
    return [*report.notes, *lines]


def is_notable(layer: Layer) -> bool:
    return layer.verdict in ("defect", "poor scale") or layer.stood_in or layer.fault is not None


def finding(layer: Layer) -> str:
    where = f"in {layer.tensor}{layer.judgement.where}, " if layer.judgement.where else ""
    return f"{where}{layer.judgement.reason} [{layer.produced_by}]"


def clue_place(clue: Clue) -> str:
    return ", ".join(filter(None, (clue.field, task_list(clue.tasks))))


def task_list(tasks: Sequence[int]) -> str:
    return numbered("task", tasks) if tasks else ""


def amount(deviation: Deviation) -> str:
    return f"{brief(deviation.max)} {deviation.unit.removesuffix('s' * (brief(deviation.max) == '1'))}"


def brief(value: float) -> str:
    return f"{value:.0f}" if 10 <= value < 1e6 else f"{value:.2g}" if value >= 0.1 else f"{round(value, 2):g}"


def milliseconds(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds * 1000:.2f}" if seconds < 0.01 else f"{seconds * 1000:.0f}"


def histogram_bins(deviation: Deviation) -> tuple[list[str], list[int]]:
    """Labels and counts, without the empty bins at both ends."""
    counts, width = deviation.histogram.counts, deviation.histogram.width
    middle = len(counts) // 2
    reach = max([2, *(abs(place - middle) for place, count in enumerate(counts) if count)])
    places = range(-reach, reach + 1)
    return [f"{place * width:+}" if place else "0" for place in places], [counts[middle + place] for place in places]
