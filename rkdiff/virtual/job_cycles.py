"""Whether a job comes near rocket's time limit. The cost model takes longer than a small job, which is spared it."""

from __future__ import annotations

import math
from functools import lru_cache

from rkdiff.cost import task_cycles
from rkdiff.decode.view import TraceView
from rkdiff.decode.view.implied import own_name
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import words_of
from rkdiff.virtual.job_lint import LoneJob

_SIZES = ("WIDTH", "HEIGHT", "CHANNEL")
_CUBES = (
    ("CNA_DATA_SIZE0.DATAIN_WIDTH", "CNA_DATA_SIZE0.DATAIN_HEIGHT", "CNA_DATA_SIZE1.DATAIN_CHANNEL"),
    tuple(f"DPU_DATA_CUBE_{size}.{size}" for size in _SIZES),
    tuple(f"PPU_DATA_CUBE_IN_{size}.CUBE_IN_{size}" for size in _SIZES),
)


@lru_cache(maxsize=256)
def cycles_near_limit(job: LoneJob, limit: float) -> int:
    """The job's estimated cycles, or 0 if it is surely within that many."""
    return int(task_cycles(TraceView(job.as_trace())).sum()) if _most_cycles(job) > limit else 0


def _most_cycles(job: LoneJob) -> int:
    """No task needs more than a cycle for each weight byte at each pixel, and one for each element that it moves."""
    schema, words = schema_of(job.chip), words_of(b"".join(task.commands for task in job.tasks))

    def largest(name: str) -> int:
        if not (own := own_name(schema, name)):
            return 0
        field = schema.field(own)
        values = words["value"][words["offset"] == schema.register(field.register).offset].tolist()
        return max((field.quantity(field.extract(value)) for value in values), default=0)

    pixels = largest("CNA_DATA_SIZE3.DATAOUT_ATOMICS") + job.chip.stripe_pixels
    elements = sum(math.prod(largest(name) + job.chip.atom_bytes for name in cube) for cube in _CUBES)
    return len(job.tasks) * (pixels * largest("CNA_WEIGHT_SIZE0.WEIGHT_BYTES") + elements)
