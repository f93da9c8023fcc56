"""The placement in ExecuTorch's printed delegation table."""

from __future__ import annotations

import re

from rkdiff.diagnose.placement import from_pte
from rkdiff.diagnose.placement.model import CPU, NPU, PlacedOp, Placement
from rkdiff.errors import RkdiffError

_BORDERS = re.compile(r"[│┃|,;\"]")
_DELEGATION_HEADER = re.compile(r"occurrences_in_delegated_graphs\W{1,8}occurrences_in_non_delegated_graphs")
_DELEGATION_ROW = re.compile(r"(?:\d{1,9} )?([A-Za-z_][\w.:]{0,200}) (\d{1,9}) (\d{1,9})")


def delegation_placement(text: str) -> Placement | None:
    """In any of tabulate's styles, or as pandas prints or saves it."""
    header = _DELEGATION_HEADER.search(text)
    if header is None:
        return None
    ops, total = [], None
    for line in text[header.end() :].split("\n"):
        row = _DELEGATION_ROW.fullmatch(" ".join(_BORDERS.sub(" ", line).split()))
        if row is None:
            continue
        kind, counts = row[1], (int(row[2]), int(row[3]))
        if kind == "Total":
            total = sum(counts)
            break
        ops += [
            PlacedOp(kind, kind, device, count=count, plumbing=kind == "getitem")
            for device, count in zip((NPU, CPU), counts, strict=True)
            if count
        ]
    listed = sum(op.count for op in ops)
    if total != listed:
        cause = "has no Total row" if total is None else f"lists {listed} ops and has a Total of {total}"
        raise RkdiffError(f"this delegation table {cause}: some of it is missing")
    subgraphs = re.search(r"Total delegated subgraphs: (\d{1,9})", text)
    note = "The table counts ops by type and does not give their order."
    note += f" Delegated subgraphs: {subgraphs[1]}." if subgraphs else ""
    one_device = len({op.device for op in ops if not op.plumbing}) <= 1
    return Placement(from_pte.TOOLCHAIN, tuple(ops), 0 if one_device else None, notes=(note,))
