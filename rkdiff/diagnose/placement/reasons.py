"""Gives the ops that Rockchip's compiler left on the CPU the reasons in its log."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from rkdiff.diagnose.logs import explain_log
from rkdiff.diagnose.placement.model import CPU, PlacedOp

_DIMENSION = re.compile(r"\b(?:height|width|channel)\((\d{1,12})\)")
_MENTIONS_FALLBACK = re.compile(r"fall ?back", re.IGNORECASE)


def with_fallback_reasons(
    ops: Iterable[PlacedOp], log: Iterable[str], shapes: Mapping[str, tuple[int, ...]]
) -> list[PlacedOp]:
    """The compiler's messages name a type and sizes but no op, so they go to the CPU ops that have both."""
    reasons: dict[str, dict[str, Counter[int]]] = {}
    lines = list(filter(_MENTIONS_FALLBACK.search, log))
    for cause in explain_log("\n".join(lines)).causes if lines else ():
        if (kind := cause.facts.get("type")) and (reason := cause.facts.get("reason")):
            reasons.setdefault(kind, {})[reason] = Counter(map(int, _DIMENSION.findall(reason)))

    def explained(op: PlacedOp) -> PlacedOp:
        if op.device != CPU or op.type not in reasons:
            return op
        shape = Counter(shapes.get(op.inputs[0], ()) if op.inputs else ())
        return replace(op, reason="; or ".join(text for text, sizes in reasons[op.type].items() if sizes <= shape))

    return [explained(op) for op in ops]


def unexplained_fallbacks(ops: Iterable[PlacedOp]) -> list[str]:
    """A note on the CPU ops that the compiler's log says nothing about, if there are any."""
    kinds = dict.fromkeys(op.type for op in ops if op.falls_back and not op.reason)
    return [f"The compiler gave no reason for leaving {', '.join(kinds)} on the CPU."] if kinds else []
