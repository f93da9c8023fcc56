"""Changes one field outside the arithmetic at a time, and counts the changes that both `run` and `lint` let pass."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.harness import Figure, Options
from rkdiff.compare.expectation import expectation_of
from rkdiff.compare.trial import RIGHT, Executor
from rkdiff.decode.edit import Edit, with_edits
from rkdiff.decode.family import register_state
from rkdiff.execute.software import is_modelled
from rkdiff.hardware.schema import Field
from rkdiff.sources import open_source
from rkdiff.trace import Trace

SOURCES = ("open:c16_h9_w9_oc16_k3", "open:c64_h14_w14_oc64_k3_p1_bias_relu", "open:c32_h12_w12_oc64_k3_bias_int8")
_SWITCHED_OFF = re.compile(r"DCOMP|FC_SKIP|CNA_CVT|_LUT_|_EW_|ERDMA|MRDMA|SRC_DMA|RDMA_PAD|WEIGHT\.[MNE]_WEIGHT")
"""In SOURCES: the decompressor, zero skipping, the input converter, the table, and readers other than the bias's."""


class FieldChange(NamedTuple):
    field: Field
    stored: int
    run_objects: bool
    severity: str
    """Of lint's worst finding, notes aside. Empty if there is none."""

    @property
    def is_silent(self) -> bool:
        return not (self.run_objects or self.severity)


def field_changes(trace: Trace) -> Iterator[FieldChange]:
    """Each field of the first task that the software NPU does not model is cleared, halved, raised by 1 and filled."""
    state, expectation, executor = register_state(trace), expectation_of(trace), Executor()
    unchanged = executor.run(trace, expectation)
    if unchanged.status != RIGHT or unchanged.findings:
        raise ValueError(f"{trace.origin.label} must be right and free of findings before it is changed")
    written = (register for register, is_written in zip(state.registers, state.written[0], strict=True) if is_written)
    for field in (field for register in written for field in register.fields):
        if field.reserved or is_modelled(field):
            continue
        stored = int(state.field(field)[0])
        for value in sorted({0, stored // 2, min(stored + 1, field.limit), field.limit} - {stored}):
            outcome = executor.run(with_edits(trace, [Edit(0, field, value)], state), expectation, unchanged)
            worst = outcome.findings[0].severity if outcome.findings else ""
            yield FieldChange(field, value, outcome.status != RIGHT, worst)


def measure(options: Options) -> Iterator[Figure]:
    sources = SOURCES[:1] if options.quick else SOURCES
    changes = [change for source in sources for change in field_changes(open_source(source))]
    silent = Counter(change.field.full_name for change in changes if change.is_silent)
    severities = Counter(change.severity for change in changes)
    yield Figure(
        f"Changes to {len({change.field for change in changes})} fields outside the arithmetic that pass in silence",
        f"{silent.total()} of {len(changes)}; lint has an error for {severities['error']} "
        f"and a warning for {severities['warning']}",
        f"{sum(not change.run_objects for change in changes)} pass `run` alone",
    )
    idle = {name: count for name, count in silent.items() if _SWITCHED_OFF.search(name)}
    in_use = {name: count for name, count in silent.items() if name not in idle}
    for where, counts in (("units that these tasks switch off", idle), ("units in use", in_use)):
        listed = ", ".join(f"{name} ({count})" for name, count in counts.items())
        yield Figure(f"Silent changes in {where}: {sum(counts.values())}", listed)
