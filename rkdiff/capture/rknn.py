"""Reads the vendor's `.rknn` container. The slot names are ours; docs/vendor.md describes them."""

from __future__ import annotations

import json
import struct
from dataclasses import replace
from enum import IntEnum

from rkdiff.capture import bson
from rkdiff.capture.flatbuffer import DamagedError, Table
from rkdiff.capture.rknn_tasks import read_jobs
from rkdiff.errors import RkdiffError
from rkdiff.trace import Buffer, Op, Origin, Tensor, Trace
from rkdiff.trace.validation import check_trace
from rkdiff.util import limits

MAGIC = b"RKNN"
ENCRYPTED_MAGIC = b"CYPTRKNN"
INTERNAL_ARENA = "internal"
_HEADER = struct.Struct("<4s4xQQ40x")
_FORMAT, _RV1106_FLAG = 6, 0x1000
_ON_NPU = 2
_DTYPES = {1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64", 9: "bool",
           10: "float16", 11: "float64", 12: "uint32", 13: "uint64"}  # fmt: skip
_FEATURE_ROLES = {1: "input", 2: "output", 3: "intermediate"}
_COMMANDS_ROLE, _TASKS_ROLE = 9, 10
_ATOM_LAYOUT, _KERNEL_LAYOUT = 64, 65
_SYNC_PREFIX = "tempMC"
"""Scratch tensors of multi-core schedules. The file holds leftover memory for them, which differs in every build."""


class _Root(IntEnum):
    FAMILY, SUBGRAPHS, VERSION_TEXT, TARGET, FRAMEWORK, INPUTS, OUTPUTS, BLOBS = 1, 2, 7, 8, 9, 12, 13, 20


class _Graph(IntEnum):
    TENSORS, OPS = 0, 1


class _Tensor(IntEnum):
    TYPE, LAYOUT, ROLE, NATIVE_SHAPE, SHAPE, NAME = range(6)
    SCALES, ZERO_POINTS, BYTES, ARENA_OFFSET = range(10, 14)
    BLOB, PLANE_ALIGNMENT, ROW_ALIGNMENT = range(18, 21)


class _Op(IntEnum):
    TYPE, NAME, DEVICE, INPUTS, OUTPUTS, ATTRIBUTES = 1, 2, 3, 4, 5, 9


def recognises(content: bytes) -> bool:
    return content.startswith((MAGIC, ENCRYPTED_MAGIC))


def read_rknn(content: bytes) -> Trace:
    """The model as compiled, with one job for each of its core counts."""
    root = Table.root(_body(content))
    graphs = root.tables(_Root.SUBGRAPHS)
    if not graphs:
        raise DamagedError("it has no graph")
    graph = graphs[0]
    entries = graph.tables(_Graph.TENSORS)
    names = [entry.text(_Tensor.NAME) for entry in entries]
    op_entries = graph.tables(_Graph.OPS)
    ops = tuple(_op(entry, names) for entry in op_entries)
    biases = {op.inputs[2] for op in ops if op.type.startswith("Conv") and len(op.inputs) > 2}
    blobs = root.tables(_Root.BLOBS)

    buffers: dict[str, Buffer] = {}
    tensors, streams = [], {}
    for entry, name in zip(entries, names, strict=True):
        role = entry.integer(_Tensor.ROLE, "u1")
        if role in (_COMMANDS_ROLE, _TASKS_ROLE):
            streams[role] = _blob(entry, blobs)
        elif role and name not in buffers:
            buffers[name] = _buffer(entry, name, name in biases, blobs)
            tensors.append(_tensor(entry, buffers[name]))
    commands = streams.get(_COMMANDS_ROLE, b"")
    jobs = read_jobs(graph, op_entries, streams.get(_TASKS_ROLE, b""), commands, set(buffers))
    if commands:
        buffers.setdefault("regcmd", Buffer("regcmd", "commands", len(commands)))
    notes = (f"The model has {len(graphs)} graphs, one for each input size; this is the first.",) * (len(graphs) > 1)
    trace = Trace(_origin(root), jobs, tuple(buffers.values()), tuple(tensors), ops, notes=notes)
    check_trace(trace, "the file")
    return trace


def _body(content: bytes) -> memoryview:
    if content.startswith(ENCRYPTED_MAGIC):
        raise RkdiffError("this .rknn is encrypted; use the file from before export_encrypted_rknn_model")
    if len(content) < _HEADER.size:
        raise DamagedError("it ends inside its header")
    magic, number, size = _HEADER.unpack_from(content)
    if magic != MAGIC:
        raise RkdiffError("this is not a .rknn model")
    if _RV1106_FLAG < number < 2 * _RV1106_FLAG:
        raise RkdiffError(
            f"this .rknn is for the RV1103/RV1106 (format {number:#x}), whose container rkdiff cannot read"
        )
    if number != _FORMAT:
        raise RkdiffError(f"this .rknn has format {number}; rkdiff reads format {_FORMAT} (toolkit 1.6 and later)")
    if size > len(content) - _HEADER.size:
        raise DamagedError(f"its header promises {size:,} bytes and {len(content) - _HEADER.size:,} follow")
    return memoryview(content)[_HEADER.size : _HEADER.size + size]


def _origin(root: Table) -> Origin:
    version = root.text(_Root.VERSION_TEXT)
    details = {
        "format": str(_FORMAT),
        "compiler": version,
        "npu": root.text(_Root.FAMILY),
        "framework": root.text(_Root.FRAMEWORK),
        "inputs": root.text(_Root.INPUTS),
        "outputs": root.text(_Root.OUTPUTS),
    }
    toolkit = version.replace("(", "-").replace("+", "-").partition("-")[0]
    return Origin(chip=root.text(_Root.TARGET).lower(), kind="vendor", toolkit=toolkit, details=details)


def _blob(entry: Table, blobs: list[Table]) -> bytes:
    index = entry.integer(_Tensor.BLOB, "u4")
    if index >= len(blobs):
        raise DamagedError("a tensor's data is missing")
    return bytes(blobs[index].blob(0))


def _buffer(entry: Table, name: str, is_bias: bool, blobs: list[Table]) -> Buffer:
    size = entry.integer(_Tensor.BYTES, "u4")
    limits.check(size, limits.TENSOR_BYTES, f"the size in bytes of tensor {name!r}")
    if role := _FEATURE_ROLES.get(entry.integer(_Tensor.ROLE, "u1")):
        return Buffer(name, role, size, arena=INTERNAL_ARENA, arena_offset=entry.integer(_Tensor.ARENA_OFFSET, "u4"))
    is_weights = entry.integer(_Tensor.LAYOUT, "u1") == _KERNEL_LAYOUT
    data = b"" if name.startswith(_SYNC_PREFIX) else _blob(entry, blobs)
    return Buffer(name, "weights" if is_weights else "bias" if is_bias else "constant", max(size, len(data)), data)


def _tensor(entry: Table, buffer: Buffer) -> Tensor:
    shape, native = entry.integers(_Tensor.SHAPE), entry.integers(_Tensor.NATIVE_SHAPE)
    layout = entry.integer(_Tensor.LAYOUT, "u1")
    tensor = Tensor(
        buffer.name, buffer.role, _DTYPES.get(entry.integer(_Tensor.TYPE, "u1"), "uint8"), shape, buffer.name,
        layout="kernels" if layout == _KERNEL_LAYOUT else "plain", native_shape=native,
        scales=tuple(entry.array(_Tensor.SCALES, "f4").tolist()), zero_points=entry.integers(_Tensor.ZERO_POINTS),
    )  # fmt: skip
    if layout != _ATOM_LAYOUT or len(native) != 5:
        return tensor
    _, planes, height, width, channels = native
    if planes == 1 and len(shape) == 4 and channels == shape[1] <= 4:
        return replace(tensor, layout="packed", row_pitch=_aligned(width, entry.integer(_Tensor.ROW_ALIGNMENT, "u1")))
    pixels = height * width
    stride = pixels if pixels == 1 else _aligned(pixels, entry.integer(_Tensor.PLANE_ALIGNMENT, "u1"))
    return replace(tensor, layout="planar", plane_stride=stride)


def _aligned(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple if multiple else count


def _op(entry: Table, tensor_names: list[str]) -> Op:
    def named(slot: int) -> tuple[str, ...]:
        return tuple(tensor_names[index] if 0 <= index < len(tensor_names) else "" for index in entry.integers(slot))

    attributes = {
        name: json.dumps(value.get("value") if isinstance(value, dict) else value)
        for name, value in bson.read_document(bytes(entry.blob(_Op.ATTRIBUTES))).items()
    }
    device = "npu" if entry.integer(_Op.DEVICE, "u1") == _ON_NPU else "cpu"
    return Op(entry.text(_Op.NAME), entry.text(_Op.TYPE), device, named(_Op.INPUTS), named(_Op.OUTPUTS), attributes)
