"""The comparison of two streams, without executing either."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np

from rkdiff.compare.align import OUTPUT_CONVERSION, Group, align
from rkdiff.compare.buffers import compare_buffers
from rkdiff.compare.encoding import structure_remarks, word_remarks
from rkdiff.compare.fields import compare_fields
from rkdiff.compare.results import Agreement, BufferComparison, Difference, Remark
from rkdiff.compare.rounds import first_round
from rkdiff.compare.side import Side
from rkdiff.decode.family import register_state
from rkdiff.decode.state import State
from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import chip_named
from rkdiff.hardware.schema import Schema
from rkdiff.trace import Trace


@dataclass(frozen=True, eq=False)
class Comparison:
    a: Side = field(repr=False)
    b: Side = field(repr=False)
    groups: list[Group] = field(repr=False)
    differences: list[Difference]
    agreements: list[Agreement] = field(repr=False)
    remarks: list[Remark]
    buffers: list[BufferComparison]
    match_percent: float
    """Of the fields of all paired tasks, the share that agree; a task without a partner agrees in none."""

    @property
    def identical(self) -> bool:
        """Nothing differs but where buffers lie."""
        others = any(remark.kind != "address" for remark in self.remarks)
        return not (self.differences or others or any(buffer.differs for buffer in self.buffers))

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return [pair for group in self.groups for pair in group.pairs]

    @property
    def same_work(self) -> bool:
        """False where the two are known to be of different convolutions."""
        return len({side.trace.origin.shape for side in (self.a, self.b)} - {""}) < 2

    @property
    def same_tiling(self) -> bool:
        return all(group.same_tiling for group in self.groups)


def compare_streams(first: Trace, second: Trace, schema: Schema | None = None) -> Comparison:
    chips = first.origin.chip, second.origin.chip
    if chip_named(chips[0]).schema_file != chip_named(chips[1]).schema_file:
        raise RkdiffError(
            f"{first.origin.label} is for the {chips[0]} and {second.origin.label} for the {chips[1]}, "
            "whose registers differ; --chip names the chip of shapes and dumps"
        )
    first, second = first_round(first, second), first_round(second, first)
    a, b = Side(_in_the_form_of(first, second), schema), Side(_in_the_form_of(second, first), schema)
    a.assemble_like(b)
    b.assemble_like(a)
    groups = align(a, b)
    pairs = [pair for group in groups for pair in group.pairs]
    table = np.array(pairs, np.int64).reshape(-1, 2)
    fields = compare_fields(a, b, table)

    remarks = [*structure_remarks(a, b, groups), *word_remarks(a, b, pairs)] if a.tasks or b.tasks else []
    if fields.moved:
        remarks.append(Remark("address", f"Buffers lie elsewhere: {', '.join(fields.moved)}."))
    computing = [group for group in groups if group.pairs or OUTPUT_CONVERSION not in group.name]
    unpaired = sum(len(group.tasks_a) + len(group.tasks_b) for group in computing) - sum(
        len(set(column)) for column in table.T.tolist()
    )
    unequal = sum(len(variant.pairs) for difference in fields.differences for variant in difference.variants)
    share = max(1 - unequal / max(fields.compared, 1), 0) * (len(pairs) / (len(pairs) + unpaired) if unpaired else 1)
    buffers = list(compare_buffers(a, b, table))
    # Rounded down, so that 100 means no field differs.
    return Comparison(
        a, b, groups, fields.differences, fields.agreements, remarks, buffers, math.floor(share * 1000) / 10
    )


def first_line_stride(state: State) -> list[int]:
    """What the load step sets, in the first task that convolves; empty if none does."""
    return list(state.field("CNA_DMA_CON1.LINE_STRIDE")[state.in_effect("CNA_DMA_CON1")][:1].tolist())


def _in_the_form_of(trace: Trace, other: Trace) -> Trace:
    """A compiled stream as it would be submitted, when it is to be compared with one that was."""
    if trace.loaded or not other.loaded or not any(tensor.layout == "packed" for tensor in trace.tensors):
        return trace
    if not chip_named(trace.origin.chip).modelled:
        return trace
    from rkdiff.execute.loader import loaded_trace

    # A dump may be of the file's words as well as of a submit's.
    strides = [first_line_stride(register_state(side)) for side in (trace, other)]
    if other.origin.kind == "dump" and strides[0] == strides[1]:
        return trace
    return replace(loaded_trace(trace), loaded=False)
