"""Field values and origins in words."""

from __future__ import annotations

from rkdiff.compare.results import Difference
from rkdiff.decode import listing
from rkdiff.hardware.schema import Field
from rkdiff.trace import Trace
from rkdiff.util.phrases import counted

NOT_WRITTEN = "not written"


def value_text(field: Field | None, stored: int | None, buffer: str | None = None) -> str:
    """As in a listing, and also for a whole register or one that is not written."""
    if stored is None:
        return NOT_WRITTEN
    if field is None:
        return f"{stored:#x}"
    return listing.value_text(field, stored, buffer)


def side_text(difference: Difference, side: int) -> str:
    """The distinct values that one side has."""
    most = 1 if difference.bits and difference.bits.is_address else 3
    distinct = list(dict.fromkeys((variant.a, variant.b)[side] for variant in difference.variants))
    shown = [value_text(difference.bits, value, difference.buffers[side]) for value in distinct[:most]]
    return ", ".join(shown) + (", …" if len(distinct) > most else "")


def origin_text(trace: Trace) -> str:
    origin = trace.origin
    parts = [counted(len(trace.tasks), "task")]
    parts += [counted(len(trace.jobs), "submit")] * (len(trace.jobs) > 1)
    parts += [origin.chip]
    versions = {"toolkit": origin.toolkit, "runtime": origin.runtime, "driver": origin.driver}
    parts += [f"{name} {version}" for name, version in versions.items() if version]
    parts += [f"recorded on the {origin.device}"] * bool(origin.device)
    return ", ".join(parts)
