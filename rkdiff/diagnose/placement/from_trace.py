"""The placement of a Rockchip model, or of any other trace."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from rkdiff.diagnose.logs import explain_log
from rkdiff.diagnose.placement.model import CPU, NPU, PlacedOp, PlacedTensor, Placement, crossings_of
from rkdiff.trace import Op, Tensor, Trace

RKNN_PLUMBING = ("InputOperator", "OutputOperator")
_FEATURE_ROLES = ("input", "output", "intermediate")
_CONSTANT_ROLES = ("weights", "bias", "constant")
_DIMENSION = re.compile(r"\b(?:height|width|channel)\((\d{1,12})\)")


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
    notes = list(trace.notes)
    if not ops:
        ops = [
            PlacedOp(f"job {number}", "job", NPU, tasks=len(job.tasks), opaque=True)
            for number, job in enumerate(trace.jobs)
        ]
        notes.append("This source names no ops, only what was given to the NPU.")
    ops = with_fallback_reasons(ops, trace.log, {name: tensor.shape for name, tensor in tensors.items()})
    if not trace.log and any(op.device == CPU and not op.plumbing for op in ops):
        notes.append("A .rknn does not keep the compiler's reasons for a fallback: inspect the .onnx to get them.")
    return Placement(
        toolchain="RKNN" if trace.origin.kind == "vendor" else trace.origin.kind or "trace",
        ops=tuple(ops),
        crossings=crossings_of(ops) if trace.ops else None,
        tensors=tuple(tensors.values()),
        versions=_versions(trace),
        memory=_memory(trace),
        tasks=tasks.total(),
        notes=tuple(notes),
        warnings=_compiler_warnings(trace),
    )


def with_fallback_reasons(
    ops: Iterable[PlacedOp], log: Iterable[str], shapes: Mapping[str, tuple[int, ...]]
) -> list[PlacedOp]:
    """The compiler's messages name a type and sizes but no op, so they go to the CPU ops that have both."""
    reasons: dict[str, dict[str, Counter[int]]] = {}
    for found in (
        cause.facts for cause in explain_log("\n".join(log)).causes if {"type", "reason"} <= set(cause.facts)
    ):
        reasons.setdefault(found["type"], {})[found["reason"]] = Counter(map(int, _DIMENSION.findall(found["reason"])))

    def explained(op: PlacedOp) -> PlacedOp:
        if op.device != CPU or op.type not in reasons:
            return op
        shape = Counter(shapes.get(op.inputs[0], ()) if op.inputs else ())
        return replace(op, reason="; or ".join(text for text, sizes in reasons[op.type].items() if sizes <= shape))

    return [explained(op) for op in ops]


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
    plumbing = op.type in RKNN_PLUMBING and not tasks
    return PlacedOp(name, op.type, op.device, op.inputs, op.outputs, tasks, weights, features, plumbing=plumbing)


def _compiler_warnings(trace: Trace) -> tuple[str, ...]:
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
