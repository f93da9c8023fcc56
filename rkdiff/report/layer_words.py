"""The sentences and numbers that the terminal and the page of `layers` share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from rkdiff.execute.device import SOFTWARE
from rkdiff.network.results import Clue, Layer, LayersReport, OutputResult
from rkdiff.numerics.deviation import Deviation
from rkdiff.util.phrases import counted, numbered

_FINE = ("exact", "rounding")
_COSTLIEST_SHOWN = 5
_FINDINGS_SHOWN = 8
_LESSER_FINDINGS_SHOWN = 3


def headline(report: LayersReport) -> str:
    left_out = f"; {report.unchecked} of {counted(len(report.layers), 'layer')} not checked" if report.unchecked else ""
    defects = sum(layer.verdict == "defect" for layer in report.layers)
    if (worst := report.worst_defect) and (poor := report.failure) and poor is not worst:
        also = "a defect costs less" if defects == 1 else f"{defects} defects cost less, the worst"
        return f"An output is ruined by {_scale_fault(poor)}; {also} at {named(worst)}{left_out}"
    if worst:
        first = worst is report.first("defect") and (defects == 1 or worst.cost is None)
        passing = "; the outputs pass all the same" if not report.exit_status else ""
        return f"{'First defect' if first else f'Worst of {defects} defects'}: {named(worst)}{passing}{left_out}"
    if report.unchecked == len(report.layers):
        return "No layer could be checked"
    if failed := [output.name for output in report.outputs if output.passed is False]:
        worst = max(report.layers, key=lambda layer: layer.cost or 0)
        cause = f", most of all through {named(worst)}" if worst.cost else ""
        verb = "fails" if len(failed) == 1 else "fail"
        return f"No defect, but {', '.join(failed)} {verb} your tolerance{cause}{left_out}"
    if poor := report.failure or next((layer for layer in report.findings if layer.judgement.ruined), None):
        return f"No defect, but {_scale_fault(poor)}{left_out}"
    counts = {
        verdict: sum(layer.verdict == verdict for layer in report.layers) for verdict in ("clipped", "approximation")
    }
    others = [
        *([f"{counts['clipped']} clipped"] if counts["clipped"] else []),
        *([counted(counts["approximation"], "approximation")] if counts["approximation"] else []),
    ]
    checked = counted(len(report.layers) - report.unchecked, "layer")
    aside = f" ({', '.join(others)})" if others else ""
    return f"No defect in {checked}{aside}{left_out}"


def _scale_fault(layer: Layer) -> str:
    return f"{'clipping' if layer.verdict == 'clipped' else 'a poor scale'} at {named(layer)}"


def tone(report: LayersReport) -> str:
    """`bad`, `warn` or `good`."""
    if report.exit_status == 1 and (report.worst_defect or not report.failure):
        return "bad"
    harmed = any(layer.verdict in ("defect", "poor scale", "clipped") for layer in report.layers)
    return "warn" if harmed or report.exit_status else "good"


def named(layer: Layer) -> str:
    return f"{layer.name} ({layer.type})"


def provenance(report: LayersReport) -> str:
    subject = f"{report.rknn}, from {report.model}" if report.rknn else report.model
    build = f", built by {report.build}" if report.build else ""
    cores = f" on {report.cores} cores" if report.cores > 1 else ""
    inputs = (
        report.inputs
        if report.samples == 1
        else f"{report.samples} inputs. The layers are for the worst, {report.inputs}"
    )
    return f"{subject}{build}: {report.produced_by}{cores} against {report.reference}, on {inputs}."


def output_cells(output: OutputResult, report: LayersReport) -> tuple[str, str, str]:
    """The cosine, the largest error and the result."""
    largest = f"{output.non_finite:,} not finite" if output.non_finite else f"{output.max_error:.3g}"
    failed = f"FAIL on {len(output.failed_inputs)} of {report.samples}" if report.samples > 1 else "FAIL"
    result = {True: "pass", False: failed, None: ""}[output.passed]
    if any(layer.tensor == output.name and layer.judgement.ruined and layer.judgement.where for layer in report.layers):
        result = f"{result}, but a part is lost" if output.passed else result or "a part is lost"
    if not result and not output.complete:
        result = "in part the reference's"
    return f"{output.cosine:.6f}", largest, result


def shows_times(report: LayersReport) -> bool:
    """The software NPU's own times would be read as a board's."""
    return SOFTWARE not in report.produced_by and "virtual" not in report.produced_by


def remarks(report: LayersReport) -> list[str]:
    lines = [f"In {named(layer)}: {layer.judgement.remark}." for layer in report.layers if layer.judgement.remark][:3]
    checked = [layer.added for layer in report.layers if layer.added]
    last = next((layer.inherited for layer in reversed(report.layers) if layer.inherited), None)
    if last and checked and all(layer.verdict in _FINE for layer in report.layers):
        most = max((each for each in checked if each.unit == last.unit), key=lambda each: each.max, default=last)
        if last.max > most.max:
            lines.append(
                f"No layer adds more than {amount(most)}. That the last is off by up to {amount(last)} "
                f"(cosine {last.cosine:.5f}) is rounding that has added up."
            )
    if any(layer.fault and layer.stood_in for layer in report.layers):
        lines.append("Where the delegate failed, the reference's result stands in for the layers after it.")
    lines += filter(None, (_cores(report), _costliest(report), *_advice(report)))
    if shows_times(report) and report.seconds is not None and report.reference_seconds is not None:
        times = milliseconds(report.seconds), milliseconds(report.reference_seconds)
        lines.append(f"Whole model: {times[0]} ms ({report.produced_by}), {times[1]} ms ({report.reference}).")
    return [*report.notes, *lines]


def _cores(report: LayersReport) -> str:
    compared = [(layer, layer.against_one_core) for layer in report.layers if layer.against_one_core]
    if not compared:
        return ""
    differing = [(layer, difference) for layer, difference in compared if layer.differs_by_cores]
    if not differing:
        return f"On {report.cores} cores, all {counted(len(compared), 'tensor')} equal those of one core."
    shown = ", ".join(f"{layer.tensor} by up to {amount(difference)}" for layer, difference in differing[:5])
    count = f"{len(differing)} of {counted(len(compared), 'tensor')}"
    return f"On {report.cores} cores, {count} differ from one core's: {shown}."


def _costliest(report: LayersReport) -> str:
    quantised = [layer for layer in report.layers if layer.scale]
    costed = sorted((layer for layer in quantised if layer.cost), key=lambda layer: -(layer.cost or 0))
    if len(costed) < 2:
        return ""
    shown = ", ".join(f"{layer.name} ({cost(layer)})" for layer in costed[:_COSTLIEST_SHOWN])
    left = sum(layer.cost is None for layer in quantised)
    scope = f" The {left} with the least error of their own were left out." if left else ""
    hint = "" if report.advice else " --advise FILE ranks them all, and writes settings that keep the worst in fp16."
    return f"The quantised layers that cost the outputs most: {shown}.{scope}{hint}"


def _advice(report: LayersReport) -> list[str]:
    advice = report.advice
    if advice is None:
        return []
    count = f"{advice.float_layers} of {counted(len(report.layers), 'layer')}"
    written = f"The toolkit's settings for that are in {advice.file}; give it to --config to check that build's layers."
    if advice.cosine_after is None:
        return [f"With {count} moved to fp16, the build does not run to its end. {written}"]
    gain, loss = advice.cosine_after - advice.cosine_before, 1 - advice.cosine_before
    result = f"recovers {gain / loss:.0%} of the loss" if gain > 0 else "is no gain"
    return [
        f"With {count} moved to fp16, the least cosine goes from {advice.cosine_before:.6f} to "
        f"{advice.cosine_after:.6f}, which {result}. {written}"
    ]


def leading(findings: Sequence[Layer]) -> list[Layer]:
    """A network can have dozens of clipped layers or approximations, which must not crowd out a defect."""
    counts: Counter[str] = Counter()
    shown = []
    for layer in findings:
        counts[layer.verdict] += 1
        if counts[layer.verdict] <= (_FINDINGS_SHOWN if layer.verdict == "defect" else _LESSER_FINDINGS_SHOWN):
            shown.append(layer)
    return shown


def finding(layer: Layer) -> str:
    where = f"in {layer.tensor}{layer.judgement.where}, " if layer.judgement.where else ""
    harm = (
        ""
        if layer.cost is None
        else ". In an output, or a part of one, its error is larger than the signal"
        if layer.cost > 1
        else f". It costs the outputs {cost(layer)}"
    )
    return f"{where}{layer.judgement.reason}{harm} [{layer.produced_by}]"


def cost(layer: Layer) -> str:
    if layer.cost is None:
        return "-"
    return ">100%" if layer.cost > 1 else f"{layer.cost:.0%}" if layer.cost >= 0.1 else f"{layer.cost:.2%}"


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
