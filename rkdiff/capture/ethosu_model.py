"""Ethos-U streams in a .tflite that Vela compiled, in an ExecuTorch .pte, or as a bare driver payload."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

from rkdiff.capture.bounds import span
from rkdiff.capture.ethosu_stream import MAGICS, STREAM_BYTES, check_chip, split_tasks, unwrap
from rkdiff.capture.flatbuffer import DamagedError
from rkdiff.capture.pte import is_pte, read_pte
from rkdiff.capture.tflite import TfliteTensor, is_tflite, read_tflite
from rkdiff.decode.ethosu import region_name
from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import NEUTRON_REFUSAL
from rkdiff.trace import Buffer, Job, Op, Origin, Trace
from rkdiff.util import limits

_CUSTOM_OP, _BACKEND = "ethos-u", "EthosUBackend"
_BLOCK = struct.Struct("<16sI12x")
_BLOCK_ALIGNMENT = 16
_MOST_BLOCKS = 64


class _Part(NamedTuple):
    """One call of the NPU."""

    op: int | None
    payload: memoryview
    constants: memoryview = memoryview(b"")
    scratch_sizes: tuple[int, ...] = ()
    """Of region 1 and those after it."""


def recognises(content: bytes) -> bool:
    return is_tflite(content) or is_pte(content) or content.startswith(MAGICS)


def read(content: bytes, chip: str | None = None) -> Trace:
    if content.startswith(MAGICS):
        return _trace((), [_Part(None, memoryview(content))], chip)
    ops, parts = _from_tflite(content) if is_tflite(content) else _from_pte(content)
    if any("neutron" in op.type.lower() for op in ops) and not parts:
        raise RkdiffError(NEUTRON_REFUSAL)
    if not parts:
        raise RkdiffError(
            "this model holds no Ethos-U command stream: compile it with Vela, or give the folder of a Mesa dump; "
            "`rkdiff inspect` shows its ops"
        )
    return _trace(ops, parts, chip)


def _trace(ops: tuple[Op, ...], parts: list[_Part], chip: str | None) -> Trace:
    # Calls may share a stream, so a small file could claim any amount of them.
    limits.check(sum(len(part.payload) for part in parts), STREAM_BYTES, "the size of its streams")
    streams = [unwrap(part.payload) for part in parts]
    accelerators = sorted({stream.accelerator for stream in streams})
    if len(accelerators) > 1:
        raise RkdiffError(f"its streams are for different NPUs: {', '.join(accelerators)}")
    check_chip(chip, (streams[0].chip,))
    jobs = tuple(
        Job(split_tasks(stream.commands, stream.chip, part.op)) for stream, part in zip(streams, parts, strict=True)
    )
    limits.check(sum(len(job.tasks) for job in jobs), limits.TASKS, "the number of tasks")
    origin = Origin(chip=streams[0].chip, kind="vendor", details={"compiler": "Vela", "accelerator": accelerators[0]})
    return Trace(origin, jobs, tuple(_buffers(parts)), ops=ops, loaded=True)


def _buffers(parts: list[_Part]) -> Iterator[Buffer]:
    copies: dict[int, bytes] = {}
    copied = 0
    for job, part in enumerate(parts):
        if id(part.constants) not in copies:
            copied += len(part.constants)
            limits.check(copied, limits.FILE_BYTES, "the size of its constants")
            copies[id(part.constants)] = bytes(part.constants)
        if part.constants:
            yield Buffer(region_name(job, 0), "weights", len(part.constants), copies[id(part.constants)])
        for region, size in enumerate(part.scratch_sizes, 1):
            limits.check(size, limits.TENSOR_BYTES, "the size of its scratch memory")
            yield Buffer(region_name(job, region), "intermediate", size)


def _from_tflite(content: bytes) -> tuple[tuple[Op, ...], list[_Part]]:
    ops: list[Op] = []
    parts = []
    for graph in read_tflite(content).subgraphs:
        for op in graph.ops:
            inputs = [graph.tensors[index] for index in op.inputs if index >= 0]
            outputs = tuple(graph.tensors[index].name for index in op.outputs if index >= 0)
            if op.type == _CUSTOM_OP:
                if len(inputs) < 4:
                    raise DamagedError("an ethos-u op lacks its stream, constants or scratch memory")
                (stream, constants, *scratch), inputs = inputs[:4], inputs[4:]
                parts.append(_Part(len(ops), stream.data, constants.data, tuple(map(_length, scratch))))
            device = "npu" if op.type == _CUSTOM_OP else "cpu"
            ops.append(Op(outputs[0] if outputs else op.type, op.type, device, tuple(t.name for t in inputs), outputs))
    return tuple(ops), parts


def _length(tensor: TfliteTensor) -> int:
    return tensor.shape[0] if tensor.shape else 0


def _from_pte(content: bytes) -> tuple[tuple[Op, ...], list[_Part]]:
    ops: list[Op] = []
    parts = []
    for method in read_pte(content).methods:
        for call in method.calls:
            on_npu = call.delegate is not None and call.type == _BACKEND
            if on_npu and call.delegate is not None:
                blocks = _blocks(method.delegates[call.delegate].data)
                if "cmd_data" not in blocks:
                    raise DamagedError("an Ethos-U delegate has no command stream")
                # Older programs hold the scratch memory itself instead of its size.
                stated = int.from_bytes(blocks.get("scratch_size", memoryview(b""))[:4], "little")
                scratch = stated or len(blocks.get("scratch_data", b""))
                parts.append(
                    _Part(len(ops), blocks["cmd_data"], blocks.get("weight_data", memoryview(b"")), (scratch,))
                )
            ops.append(Op(f"{method.name}:{len(ops)}", call.type, "npu" if on_npu else "cpu"))
    return tuple(ops), parts


def _blocks(data: memoryview) -> dict[str, memoryview]:
    """The named blocks in which ExecuTorch keeps Vela's output."""
    blocks, position = {}, 0
    for _ in range(_MOST_BLOCKS):
        label, size = _BLOCK.unpack(span(data, position, _BLOCK.size))
        name = label.partition(b"\0")[0].decode(errors="replace")
        if name == "vela_end_stream":
            break
        blocks[name] = span(data, position + _BLOCK.size, size)
        position += _BLOCK.size + size + -size % _BLOCK_ALIGNMENT
    return blocks
