"""The second stage of a diff: the differences in fields, words and schedules, found without executing anything."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from rkdiff.compare.align import OUTPUT_CONVERSION, Alignment
from rkdiff.compare.encoding import word_remarks
from rkdiff.compare.fields import compare_fields
from rkdiff.compare.plan import DiffPlan
from rkdiff.compare.prepare import prepare
from rkdiff.compare.results import Agreement, BufferComparison, Difference, Remark
from rkdiff.compare.schedule import schedule_remarks
from rkdiff.hardware.schema import Schema
from rkdiff.trace import Trace


@dataclass(frozen=True, eq=False)
class Comparison(Alignment):
    differences: list[Difference]
    agreements: list[Agreement] = field(repr=False)
    remarks: list[Remark]
    buffers: list[BufferComparison]
    match_percent: float
    """Of the fields of all paired tasks, the share that agree; a task without a partner agrees in none."""

    @property
    def same_words(self) -> bool:
        """The commands differ only in where buffers lie."""
        return not self.differences and all(remark.kind == "address" for remark in self.remarks)

    @property
    def identical(self) -> bool:
        """So do the data, as far as both sides hold them."""
        return self.same_words and all(buffer.status in ("equal", "unknown") for buffer in self.buffers)

    @property
    def same_work(self) -> bool:
        """False where the two are known to be of different ops."""
        return len({side.trace.origin.shape for side in self.sides} - {""}) < 2


def compare_streams(first: Trace, second: Trace, schema: Schema | None = None) -> Comparison:
    """The first two stages of a diff."""
    return compare_structure(prepare(first, second, schema, execute=False))


def compare_structure(plan: DiffPlan) -> Comparison:
    alignment = plan.alignment
    a, b, groups, pairs = alignment.a, alignment.b, alignment.groups, alignment.pairs
    fields = compare_fields(alignment)
    remarks = list(schedule_remarks(alignment)) if a.tasks or b.tasks else []
    remarks += word_remarks(
        a,
        b,
        pairs,
        {pair for difference in fields.differences for variant in difference.variants for pair in variant.pairs},
    )
    if fields.moved:
        remarks.append(Remark("address", f"Buffers lie elsewhere: {', '.join(fields.moved)}."))
    computing = [group for group in groups if group.pairs or OUTPUT_CONVERSION not in group.name]
    paired = sum(len(set(column)) for column in alignment.table.T.tolist())
    unpaired = sum(len(group.tasks_a) + len(group.tasks_b) for group in computing) - paired
    unequal = sum(len(variant.pairs) for difference in fields.differences for variant in difference.variants)
    share = max(1 - unequal / max(fields.compared, 1), 0) * (len(pairs) / (len(pairs) + unpaired) if unpaired else 1)
    # Rounded down, so that 100 means no field differs.
    percent = math.floor(share * 1000) / 10
    return Comparison(a, b, groups, fields.differences, fields.agreements, remarks, list(plan.buffers), percent)
