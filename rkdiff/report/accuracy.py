"""Says where the Rockchip toolkit's `accuracy_analysis` shows accuracy being lost."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence

from rkdiff.diagnose.placement.model import LayerAccuracy
from rkdiff.report.sheet import Block, Grid, Paragraph

_MOST_ROWS = 8
_CLOSE = 0.9995
"""A layer's own cosine above this is ordinary rounding."""


def accuracy_sheet(layers: Sequence[LayerAccuracy]) -> Iterator[Block]:
    yield Paragraph(accuracy_verdict(layers), "Accuracy:")
    last = layers[-1]
    board = "" if last.board_entire is None else f", and {_text(last.board_entire)} on the board"
    yield Paragraph(f"{_name(last)} has a cosine of {_text(last.entire)} in the simulator{board}.", "Last layer:")
    worst = sorted((layer for layer in layers if _own_cosine(layer) < 1), key=_own_cosine)
    yield accuracy_grid(worst[:_MOST_ROWS], "Layers that add most error, by cosine")


def accuracy_grid(layers: Sequence[LayerAccuracy], title: str) -> Grid:
    headers = "layer", "type", "simulator alone", "simulator so far", "board alone", "board so far"
    rows = [
        (layer.name, layer.type, *map(_text, (layer.single, layer.entire, layer.board_single, layer.board_entire)))
        for layer in layers
    ]
    return Grid(title, headers, rows, headers[2:]).filled()


def accuracy_verdict(layers: Sequence[LayerAccuracy]) -> str:
    if broken := next((layer for layer in layers if _own_cosine(layer) == -math.inf), None):
        where = "in the simulator" if math.isnan(broken.single + broken.entire) else "on the board"
        return (
            f"{_name(broken)} is the first layer without a cosine {where}: its values are NaN, infinite or all zero. "
            "In fp16, suspect values past 65,504."
        )
    worst = min(layers, key=_own_cosine)
    if _own_cosine(worst) >= _CLOSE:
        return f"No layer stands out: the lowest cosine of one alone is {_text(_own_cosine(worst))}, at {_name(worst)}."
    if worst.single == _own_cosine(worst):
        verdict = (
            f"{_name(worst)} adds most error: on exact inputs its cosine in the simulator is {_text(worst.single)}. "
            "That is its number type's doing, so try that layer in fp16 or with other calibration data."
        )
        return verdict + _runner_up(layers, lambda layer: layer.board_single, "between board and simulator")
    verdict = (
        f"{_name(worst)} adds most error: on the board its cosine to the simulator is {_text(worst.board_single)}. "
        "The NPU computes it differently, which is not a matter of quantisation; `rkdiff layers MODEL.onnx` shows how."
    )
    return verdict + _runner_up(layers, lambda layer: layer.single, "in the simulator")


def _runner_up(layers: Sequence[LayerAccuracy], cosine: Callable[[LayerAccuracy], float | None], where: str) -> str:
    value, name = min((1 if (own := cosine(layer)) is None else own, _name(layer)) for layer in layers)
    return f" The worst layer {where} is {name}, at {_text(value)}." if value < _CLOSE else ""


def _own_cosine(layer: LayerAccuracy) -> float:
    """The lower of a layer's two cosines that leave out the error of earlier layers. Minus infinity stands for NaN."""
    figures = [
        value for value in (layer.entire, layer.single, layer.board_entire, layer.board_single) if value is not None
    ]
    return -math.inf if any(map(math.isnan, figures)) else min(figures[1::2])


def _name(layer: LayerAccuracy) -> str:
    return f"{layer.name} ({layer.type})"


def _text(cosine: float | None) -> str:
    return "" if cosine is None else f"{cosine:.5f}"
