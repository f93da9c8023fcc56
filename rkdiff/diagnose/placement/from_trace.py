"""The placement of a Rockchip model, or of any other trace."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from rkdiff.capture.rknn_attributes import normalisation_of
from rkdiff.capture.vendor.compile import LAYER_TABLE
from rkdiff.cost import op_costs
from rkdiff.diagnose.logs import explain_log
from rkdiff.diagnose.placement.from_layer_table import PLUMBING, read_layer_tables, without_borders
from rkdiff.diagnose.placement.model import NPU, PlacedOp, PlacedTensor, Placement, crossings_of
from rkdiff.diagnose.placement.reasons import unexplained_fallbacks, with_fallback_reasons
from rkdiff.hardware.chip import CHIPS
from rkdiff.trace import Op, Tensor, Trace

_FEATURE_ROLES = ("input", "output", "intermediate")
_CONSTANT_ROLES = ("weights", "bias", "constant")


def trace_placement(trace: Trace) -> Placement:
    """For a trace with one schedule."""
    sizes = {buffer.name: buffer.size for buffer in trace.buffers}
    sharers = Counter(tensor.buffer for tensor in trace.tensors)
    tensors = {
        tensor.name: _tensor(tensor, sizes.get(tensor.buffer) if sharers[tensor.buffer] == 1 else None)
        for tensor in trace.tensors
    }
    tasks = Counter(task.op for task in trace.tasks)
    ops = [_op(op, tasks[index], tensors) for index, op in enumerate(trace.ops)]
    notes = [*trace.notes, *_normalisation_notes(trace)]
    if not ops:
        ops = [
            PlacedOp(f"job {number}", "job", NPU, tasks=len(job.tasks), opaque=True)
            for number, job in enumerate(trace.jobs)
        ]
        notes.append("This source names no ops, only what was given to the NPU.")
    ops = with_fallback_reasons(ops, trace.log, {name: tensor.shape for name, tensor in tensors.items()})
    if trace.log or LAYER_TABLE in trace.origin.details:
        notes += unexplained_fallbacks(ops)
    elif trace.origin.kind == "vendor" and any(op.falls_back for op in ops):
        notes.append("A .rknn does not keep the compiler's reasons for a fallback: inspect the .onnx to get them.")
    ops, cycles_from = _with_costs(ops, trace)
    return Placement(
        toolchain="RKNN" if trace.origin.kind == "vendor" else trace.origin.kind or "trace",
        ops=tuple(ops),
        crossings=crossings_of(ops) if trace.ops else None,
        tensors=tuple(tensors.values()),
        versions=_versions(trace),
        memory=_memory(trace),
        tasks=tasks.total() if trace.jobs else None,
        notes=tuple(notes),
        warnings=_compiler_warnings(trace),
        cycles_from=cycles_from,
        refused=_refused(ops, trace),
    )


def _with_costs(ops: list[PlacedOp], trace: Trace) -> tuple[list[PlacedOp], str]:
    """The compiler's own cycles and bytes where the trace has its table; otherwise rkdiff's estimates."""
    tables = read_layer_tables(without_borders(trace.origin.details.get(LAYER_TABLE, "")))
    rows = tables[-1].ops if tables else []
    # The compiler's figures are those of one core.
    if [row.type for row in rows] == [op.type for op in ops] and all(job.cores == 1 for job in trace.jobs):
        return [replace(op, cycles=row.cycles, bytes=row.bytes) for op, row in zip(ops, rows, strict=True)], "compiler"
    if trace.origin.chip not in CHIPS or not (costs := op_costs(trace)):
        return ops, ""
    for index, cost in costs.items():
        ops[index] = replace(ops[index], cycles=cost.cycles, bytes=cost.bytes_needed)
    return ops, "estimate"


def _refused(ops: list[PlacedOp], trace: Trace) -> tuple[str, ...]:
    offered = CHIPS[trace.origin.chip].runtime_cpu_ops if trace.origin.chip in CHIPS else None
    return () if offered is None else tuple(op.name for op in ops if op.falls_back and op.type not in offered)


def _normalisation_notes(trace: Trace) -> Iterator[str]:
    for name, (mean, std, bgr) in normalisation_of(trace.origin).items():
        means, stds = (", ".join(f"{value:g}" for value in values) for values in (mean, std))
        order = "; its calibration images were read as BGR" if bgr else ""
        yield f"The runtime subtracts the mean {means} from {name} and divides by {stds}{order}."


def _tensor(tensor: Tensor, size: int | None) -> PlacedTensor:
    return PlacedTensor(
        tensor.name, tensor.role, tensor.dtype, tensor.shape, tensor.layout, tensor.native_shape, size or None,
        tensor.scales, tensor.zero_points,
    )  # fmt: skip


def _op(op: Op, tasks: int, tensors: Mapping[str, PlacedTensor]) -> PlacedOp:
    used = [tensors[name] for name in {*op.inputs, *op.outputs} if name in tensors]
    features = sum(tensor.bytes or 0 for tensor in used if tensor.role in _FEATURE_ROLES)
    weights = sum(tensor.bytes or 0 for tensor in used if tensor.role not in _FEATURE_ROLES)
    # The compiler leaves the ops that it inserts without a name.
    name = op.name or f"{op.type}:{next(iter(op.outputs), '')}"
    # On some chips the output op has tasks of its own.
    plumbing = op.type in PLUMBING and not tasks
    return PlacedOp(name, op.type, op.device, op.inputs, op.outputs, tasks, weights, features, plumbing=plumbing)


def _compiler_warnings(trace: Trace) -> tuple[str, ...]:
    if not trace.log:
        return ()
    report = explain_log("\n".join(trace.log))
    said = [cause.message for cause in report.causes if cause.kind != "cpu-fallback"]
    return (*said, *report.unexplained)


def _versions(trace: Trace) -> dict[str, str]:
    origin = trace.origin
    details = {name: origin.details.get(name, "") for name in ("format", "framework")}
    known = {
        "chip": origin.chip,
        "toolkit": origin.toolkit,
        **details,
        "runtime": origin.runtime,
        "driver": origin.driver,
    }
    return {name: value for name, value in known.items() if value}


def _memory(trace: Trace) -> dict[str, int]:
    arenas: dict[tuple[str, str], int] = {}
    for buffer in trace.buffers:
        if buffer.role in _FEATURE_ROLES:
            arena = (buffer.arena, "" if buffer.arena else buffer.name)
            arenas[arena] = max(arenas.get(arena, 0), buffer.arena_offset + buffer.size)
    memory = {
        "weights": sum(buffer.size for buffer in trace.buffers if buffer.role in _CONSTANT_ROLES),
        "features": sum(arenas.values()),
        "commands": sum(len(task.commands) for task in trace.tasks),
    }
    return {purpose: size for purpose, size in memory.items() if size}
