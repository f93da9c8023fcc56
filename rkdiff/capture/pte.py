"""Reads an ExecuTorch program (.pte), without torch."""

from __future__ import annotations

import struct
from dataclasses import dataclass, field

from rkdiff.capture.bounds import item, span
from rkdiff.capture.flatbuffer import DamagedError, Table
from rkdiff.errors import RkdiffError

_IDENTIFIER = b"ET12"
_EXTENDED_HEADER = struct.Struct("<8x4sIQQ")
_TENSOR_VALUE = 5
_TENSOR_LIST_VALUES = (10, 11)
_KERNEL_CALL, _DELEGATE_CALL = 1, 2
_TYPES = {
    0: "uint8", 1: "int8", 2: "int16", 3: "int32", 4: "int64", 5: "float16", 6: "float32", 7: "float64",
    11: "bool", 12: "qint8", 13: "quint8", 14: "qint32", 15: "bfloat16",
}  # fmt: skip


@dataclass(frozen=True)
class PteTensor:
    name: str
    """Most have none in the file and are called after their index."""
    dtype: str
    shape: tuple[int, ...]
    dim_order: tuple[int, ...]
    """The dimensions as they lie in memory, outermost first."""
    constant: bool


@dataclass(frozen=True)
class Delegate:
    backend: str
    """Such as `EthosUBackend` or `XnnpackBackend`."""
    data: memoryview = field(repr=False)
    compile_specs: dict[str, bytes]


@dataclass(frozen=True)
class PteCall:
    type: str
    """The kernel, such as `aten::add.out`, or the delegate's backend."""
    delegate: int | None
    """Index into the method's delegates; None for a kernel call."""
    tensors: tuple[int, ...]
    """Keys of the method's tensors: inputs, then outputs. The file does not say where the outputs start."""


@dataclass(frozen=True)
class Method:
    name: str
    tensors: dict[int, PteTensor]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    calls: tuple[PteCall, ...]
    delegates: tuple[Delegate, ...]
    planned_bytes: int
    """The memory planned for tensors that are not constant."""


@dataclass(frozen=True)
class PteProgram:
    version: int
    methods: tuple[Method, ...]


def is_pte(data: bytes) -> bool:
    return data[4:6] == _IDENTIFIER[:2] and data[6:8].isdigit() and b"\0" in data[:4]


def read_pte(data: bytes) -> PteProgram:
    """Every index in the result is in range."""
    if not is_pte(data):
        raise RkdiffError("this is not an ExecuTorch program")
    if data[4:8] != _IDENTIFIER:
        raise RkdiffError(f"this ExecuTorch program has schema {data[4:8].decode()}; only ET12 can be read")
    root = Table.root(data)
    magic, _, _, segments_start = _EXTENDED_HEADER.unpack(span(data, 0, _EXTENDED_HEADER.size))
    base = segments_start if magic == b"eh00" else 0
    inline = [entry.blob(0) for entry in root.tables(3)]
    segments = [span(data, base + entry.integer(0, "u8"), entry.integer(1, "u8")) for entry in root.tables(4)]
    methods = tuple(_method(plan, [inline, segments]) for plan in root.tables(1))
    if not methods:
        raise DamagedError("it holds no method")
    return PteProgram(root.integer(0, "u4"), methods)


def _method(plan: Table, stores: list[list[memoryview]]) -> Method:
    values = [(value.integer(0, "u1"), value.table(1)) for value in plan.tables(2)]
    tensors = {
        index: _tensor(index, table) for index, (kind, table) in enumerate(values) if kind == _TENSOR_VALUE and table
    }

    def tensors_among(indices: tuple[int, ...]) -> tuple[int, ...]:
        found: list[int] = []
        for index in indices:
            kind, table = item(values, index, "value")
            found += table.integers(0) if kind in _TENSOR_LIST_VALUES and table else (index,)
        return tuple(index for index in dict.fromkeys(found) if index in tensors)

    kernels = [".".join(filter(None, (entry.text(0), entry.text(1)))) for entry in plan.tables(6)]
    delegates = tuple(_delegate(entry, stores) for entry in plan.tables(7))
    calls = []
    for instruction in (entry for chain in plan.tables(5) for entry in chain.tables(2)):
        kind, call = instruction.integer(0, "u1"), instruction.table(1)
        if call is None or kind not in (_KERNEL_CALL, _DELEGATE_CALL):
            continue
        index, used = call.integer(0), tensors_among(call.integers(1))
        if kind == _KERNEL_CALL:
            calls.append(PteCall(item(kernels, index, "kernel"), None, used))
        else:
            calls.append(PteCall(item(delegates, index, "delegate").backend, index, used))
    inputs, outputs = tensors_among(plan.integers(3)), tensors_among(plan.integers(4))
    return Method(plan.text(0), tensors, inputs, outputs, tuple(calls), delegates, sum(plan.integers(8, "i8")[1:]))


def _tensor(index: int, tensor: Table) -> PteTensor:
    kind, extra = tensor.integer(0, "i1"), tensor.table(9)
    external = extra is not None and extra.integer(2, "i1") == 1
    return PteTensor(
        name=(extra.text(1) if extra else "") or f"value{index}",
        dtype=_TYPES.get(kind, f"type {kind}"),
        shape=tensor.integers(2),
        dim_order=tensor.integers(3, "u1"),
        constant=(external or tensor.integer(5, "u4") > 0) and not tensor.has(6),
    )


def _delegate(delegate: Table, stores: list[list[memoryview]]) -> Delegate:
    reference = delegate.table(1)
    if reference is None:
        raise DamagedError("a delegate has no data")
    data = item(item(stores, reference.integer(0, "i1"), "data location"), reference.integer(1, "u4"), "segment")
    return Delegate(delegate.text(0), data, {spec.text(0): bytes(spec.blob(1)) for spec in delegate.tables(2)})
