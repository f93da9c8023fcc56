"""The open generator: Workload -> compiled ops -> steps -> linked tasks."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace

from rkdiff.emit.chain import Schedule, bodies, end_of, link
from rkdiff.emit.chips import dialect_of
from rkdiff.emit.ops.work import CompiledOp
from rkdiff.emit.passes.allocate import allocate
from rkdiff.emit.passes.lower import lower
from rkdiff.emit.passes.quantiser import Sample
from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import DEFAULT_CHIP, MODELLED_CHIPS, Chip
from rkdiff.hardware.dtype import INT8
from rkdiff.layout.quantise import Scales
from rkdiff.trace import Buffer, Job, Op, Origin, Trace
from rkdiff.util import limits
from rkdiff.util.files import naming
from rkdiff.workload.model import Workload
from rkdiff.workload.names import Name, workload_named


def generate(
    subject: Name | Workload,
    seed: int = 0,
    cores: int = 1,
    scales: Scales | None = None,
    with_data: bool = True,
    chip: Chip = DEFAULT_CHIP,
    calibration: Sequence[Sample] = (),
) -> Trace:
    """The stream as a compiler leaves it. Without data, weights and biases have only their sizes."""
    workload = subject if isinstance(subject, Workload) else workload_named(subject, seed)
    with naming(workload):
        if not chip.modelled:
            raise RkdiffError(f"the open generator is for the {MODELLED_CHIPS}, not the {chip}")
        if dialect_of(chip) and (cores > 1 or workload.seed is None):
            raise RkdiffError(f"for the {chip} the open generator takes only convolutions and named ops, on one core")
        graph = lower(workload, chip, scales, calibration)
        made = schedule(chip, graph.ops, cores)
        buffers, tensors = zip(*allocate(graph, with_data), strict=True)
    name = "" if workload.seed is None else workload.name
    return Trace(
        Origin(chip.name, "open", f"open:{workload}", shape=name, seed=workload.seed),
        (Job(tuple(made.tasks), cores),) if made.tasks else (),
        (*buffers, *made.buffers, Buffer("regcmd", "commands", end_of(chip, made.tasks))),
        (*tensors, *made.tensors),
        tuple(map(_described, graph.ops)),
        notes=tuple(graph.notes),
    )


def model_workload(content: bytes, name: str, int8: bool = False) -> Workload:
    """An ONNX model whose weights are all in `content`. One with QuantizeLinear pairs is compiled as int8 anyway."""
    try:
        from rkdiff.workload.onnx_file import read_onnx
    except ImportError:
        raise RkdiffError("compiling a model needs onnx: in the rkdiff checkout, run: pip install '.[onnx]'") from None
    with naming(name):
        workload = read_onnx(content, name)
    return replace(workload, dtype=INT8) if int8 else workload


def generate_model(
    content: bytes,
    name: str = "model",
    calibration: Sequence[Sample] = (),
    cores: int = 1,
    scales: Scales | None = None,
    with_data: bool = True,
    chip: Chip = DEFAULT_CHIP,
) -> Trace:
    """The stream of an ONNX model: int8 with calibration samples or scales, else fp16."""
    workload = model_workload(content, name, int8=bool(calibration or scales))
    return generate(workload, 0, cores, scales, with_data, chip, calibration)


def schedule(chip: Chip, ops: Sequence[CompiledOp], cores: int) -> Schedule:
    limits.check(sum(len(op.steps) for op in ops), limits.TASKS, "the number of tasks")
    made = [body for number, op in enumerate(ops) for body in bodies(chip, number, op.steps)]
    alone = Schedule(link(chip, made), [body.step for body in made])
    if cores == 1:
        return alone
    from rkdiff.emit import multicore

    return multicore.schedule(chip, ops, cores, alone)


def _described(op: CompiledOp) -> Op:
    attributes = {name: json.dumps(value) for name, value in op.attributes.items()}
    return Op(op.name, op.type, "npu" if op.work else "cpu", op.inputs, op.outputs, attributes)
