"""`layers` as a page: the growth of error through the network, and each layer's histograms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rkdiff.network.results import Layer, LayersReport
from rkdiff.report import layer_words as words
from rkdiff.report.html import write_page

_TONES = {
    "defect": "bad", "poor scale": "warn", "clipped": "warn", "approximation": "a", "unchecked": "b",
    "exact": "good", "rounding": "good",
}  # fmt: skip
_WIDTH, _HEIGHT, _LEFT, _TOP, _BOTTOM = 540, 230, 52, 12, 200
_MOST_LABELS = 12
_DECADES = 6
_LINEAR_UP_TO = 30
"""A plot turns logarithmic when its largest value is this many times its lower quartile."""


class Tick(NamedTuple):
    place: float
    label: str


class Column(NamedTuple):
    """One layer of a plot. The heights are None where the layer has no such figure."""

    x: float
    added: float | None
    inherited: float | None
    tone: str
    tip: str


@dataclass(frozen=True)
class Plot:
    title: str
    columns: list[Column]
    column_width: float
    x_ticks: list[Tick]
    y_ticks: list[Tick]


def write_layers_page(path: Path, report: LayersReport) -> None:
    units = " or ".join(sorted({layer.inherited.unit for layer in report.layers if layer.inherited}))
    write_page(
        path,
        "layers.html",
        report=report,
        words=words,
        tones=_TONES,
        tone=words.tone(report),
        frame={"width": _WIDTH, "height": _HEIGHT, "left": _LEFT, "top": _TOP, "bottom": _BOTTOM},
        plots=[
            _plot(f"Largest error, in {units}", report.layers, "max", 1),
            _plot("Error over signal, rms, in percent", report.layers, "relative", 100),
        ],
    )


def _plot(title: str, layers: Sequence[Layer], figure: str, factor: float) -> Plot:
    pairs = [
        [None if each is None else factor * float(getattr(each, figure)) for each in (layer.added, layer.inherited)]
        for layer in layers
    ]
    positive = sorted(value for pair in pairs for value in pair if value and math.isfinite(value)) or [1.0]
    logarithmic = positive[-1] > _LINEAR_UP_TO * positive[len(positive) // 4]
    marks = _decades(positive[0], positive[-1]) if logarithmic else _round_steps(positive[-1])

    def height(value: float) -> float:
        value = min(max(value, marks[0]), marks[-1])
        share = math.log(value / marks[0]) / math.log(marks[-1] / marks[0]) if logarithmic else value / marks[-1]
        return round(_BOTTOM - share * (_BOTTOM - _TOP), 1)

    width = (_WIDTH - _LEFT - 4) / max(len(layers), 1)
    columns = []
    for number, (layer, pair) in enumerate(zip(layers, pairs, strict=True)):
        added, inherited = (None if value is None else height(value) for value in pair)
        shown = ["-" if value is None else f"{value:.3g}" for value in pair]
        tip = f"{layer.name} ({layer.verdict}): adds {shown[0]}, inherits {shown[1]}"
        columns.append(Column(round(_LEFT + width * (number + 0.5), 1), added, inherited, _TONES[layer.verdict], tip))
    every = math.ceil(len(layers) / _MOST_LABELS) or 1
    return Plot(
        title + " (logarithmic)" * logarithmic,
        columns,
        round(width, 2),
        [Tick(columns[number].x, str(number)) for number in range(0, len(layers), every)],
        [Tick(height(mark), f"{mark:g}") for mark in marks],
    )


def _decades(least: float, most: float) -> list[float]:
    top = math.ceil(math.log10(most))
    return [10.0**power for power in range(max(math.ceil(math.log10(least)) - 1, top - _DECADES), top + 1)]


def _round_steps(most: float) -> list[float]:
    decade = 10.0 ** math.floor(math.log10(most / 5))
    step = next(decade * factor for factor in (1, 2, 5, 10) if 5 * decade * factor >= most * 0.999)
    return [step * number for number in range(math.ceil(most / step - 0.001) + 1)]
