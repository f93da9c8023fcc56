"""The estimates of cycles and memory traffic beside the figures in the vendor compiler's log. No board is involved."""

from __future__ import annotations

import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import Figure, Options
from rkdiff.capture.vendor.compile import LAYER_TABLE, Target, compile_model, compile_shape
from rkdiff.capture.vendor.process import CompilerError
from rkdiff.cost import Cost, op_costs
from rkdiff.diagnose.placement.from_layer_table import read_layer_tables, without_borders
from rkdiff.execute.loader import loaded_trace
from rkdiff.trace import Trace
from rkdiff.workload.random_shapes import log_uniform, network_layers
from rkdiff.workload.shape import Shape

_CYCLES = re.compile(r"^\d+ .*? (\d+)/(\d+)/\d+ ", re.MULTILINE)
"""An op's cycles for memory and for the NPU."""
_CYCLES_ERROR, _CYCLES_SHARE = 0.05, 0.95
_BYTES_ERROR, _BYTES_SHARE = 0.2, 0.9
_LOG_UNIT = 1024
"""The log gives an op's traffic in whole KiB."""


class OpFigures(NamedTuple):
    label: str
    is_convolution: bool
    cost: Cost
    npu_cycles: int
    """This and the next two are the compiler's."""
    memory_cycles: int
    bytes: int
    """The column RW(KB), which despite its name counts only what an op reads."""

    @property
    def npu_cycles_agree(self) -> bool:
        return abs(self.cost.cycles_needed - self.npu_cycles) <= _CYCLES_ERROR * self.npu_cycles

    @property
    def all_tasks_agree(self) -> bool:
        """The compiler's figure leaves out half-filled groups of kernels and the op's other tasks."""
        return abs(self.cost.compute_cycles - self.npu_cycles) <= _CYCLES_ERROR * self.npu_cycles

    @property
    def memory_cycles_agree(self) -> bool:
        return abs(self.cost.memory_cycles - self.memory_cycles) <= _BYTES_ERROR * self.memory_cycles

    @property
    def bytes_agree(self) -> bool:
        return abs(self.cost.bytes_needed // _LOG_UNIT * _LOG_UNIT - self.bytes) <= _BYTES_ERROR * self.bytes


def op_figures(trace: Trace, label: str) -> Iterator[OpFigures]:
    """For each op of a build that has tasks on one core."""
    table = without_borders(trace.origin.details[LAYER_TABLE])
    rows = zip(trace.ops, read_layer_tables(table)[-1].ops, _CYCLES.findall(table), strict=True)
    costs = op_costs(loaded_trace(trace.schedule(1)))
    for index, (op, row, (memory, npu)) in enumerate(rows):
        if cost := costs.get(index):
            yield OpFigures(
                f"{label}: {op.type}", op.type.startswith("Conv"), cost, int(npu), int(memory), row.bytes or 0
            )


def shape_figures(shapes: Sequence[Shape]) -> Iterator[OpFigures]:
    with tempfile.TemporaryDirectory() as folder:
        for shape in shapes:
            try:
                # A named op's build has the table only when its log is asked for.
                trace = compile_shape(shape, target=Target(log_file=Path(folder) / "log"))
            except CompilerError as error:
                print(f"{shape}: {error}", file=sys.stderr)
                continue
            yield from op_figures(trace, str(shape))


def measure(options: Options) -> Iterator[Figure]:
    from tests.support import networks

    count = 6 if options.quick else 200
    for name, draw in (("network layers", network_layers), ("log-uniform shapes", log_uniform)):
        shapes = [replace(shape, int8=number % 2 == 1) for number, shape in enumerate(draw(count, options.seed))]
        ops = [op for op in shape_figures(shapes) if op.is_convolution]
        yield from _figures(f"convolutions of {count} {name}, half of them int8", ops, has_goal=True)
    models = {name: getattr(networks, name)(small=options.quick) for name in ("resnet18", "mobilenet_v2", "yolo_head")}
    ops = [op for name, model in models.items() for op in op_figures(compile_model(model), name)]
    yield from _figures("convolutions of three networks", [op for op in ops if op.is_convolution], has_goal=True)
    yield from _figures("their other ops", [op for op in ops if not op.is_convolution], has_goal=False)


def _figures(name: str, ops: Sequence[OpFigures], has_goal: bool) -> Iterator[Figure]:
    for op in ops:
        if has_goal and not (op.npu_cycles_agree and op.bytes_agree):
            print(op, file=sys.stderr)
    # The compiler gives no cycles for most ops that are not convolutions.
    timed = [op for op in ops if op.npu_cycles]
    measures = (
        (f"NPU cycles within {_CYCLES_ERROR:.0%}", [op.npu_cycles_agree for op in timed], _CYCLES_SHARE),
        (f"cycles of all tasks within {_CYCLES_ERROR:.0%}", [op.all_tasks_agree for op in timed], 0),
        (f"traffic within {_BYTES_ERROR:.0%} of RW(KB)", [op.bytes_agree for op in ops], _BYTES_SHARE),
        (f"reads and writes within {_BYTES_ERROR:.0%} of DDR cycles", [op.memory_cycles_agree for op in timed], 0),
    )
    for title, agreed, share in measures:
        if agreed:
            goal = (f"{share:.0%}", sum(agreed) >= share * len(agreed)) if has_goal and share else ("", None)
            yield Figure(f"Estimated {title}: {name}", f"{sum(agreed)} of {len(agreed)}", "the compiler's log", *goal)
