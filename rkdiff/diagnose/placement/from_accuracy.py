"""The table that the Rockchip toolkit's `accuracy_analysis` prints, and saves as error_analysis.txt."""

from __future__ import annotations

import math
import re

from rkdiff.diagnose.placement.model import LayerAccuracy

_HEADER = re.compile(r"\blayer_name simulator_error\b.*")
_VALUE = r"(?:-?\d{1,12}\.\d{0,12}(?:e[+-]?\d{1,3})?|-?\d{1,12}(?:e[+-]?\d{1,3})?|-?(?:\w{1,8}_)?(?:nan|inf))"
_ROW = re.compile(rf"(?<!\S)\[([A-Za-z]\w{{0,63}})\] (\S{{1,400}})((?: {_VALUE}){{2,8}})$", re.MULTILINE)
_COSINES = 4
"""The simulator's for the whole model and for the layer alone, and then the same two for the board."""


def read_accuracy(text: str) -> tuple[LayerAccuracy, ...]:
    """The rows of the last table in a text that has been through `without_borders`. Fused layers have no figures."""
    headers = list(_HEADER.finditer(text))
    table = text[headers[-1].end() :] if headers else text
    rows = [(kind, name, cells.split()) for kind, name, cells in _ROW.findall(table)]
    # Later toolkits follow each cosine with a Euclidean distance, which depends on the tensor's size and scale.
    has_distances = "cos euc" in table or any(
        len(cells) > _COSINES or any(abs(_cosine(cell)) > 1.01 for cell in cells) for _, _, cells in rows
    )
    layers = []
    for kind, name, cells in rows:
        cosines = [_cosine(cell) for cell in cells[:: 2 if has_distances else 1]]
        if len(cosines) in (2, _COSINES):
            layers.append(LayerAccuracy(name, kind, *cosines))
    # Without its header, only several rows show that this is such a table.
    return tuple(layers) if headers or len(layers) > 2 else ()


def _cosine(cell: str) -> float:
    return math.nan if cell.endswith(("nan", "inf")) else float(cell)
