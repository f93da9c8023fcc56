"""Reads the vendor's `.rknn` container. The slot names are ours; docs/vendor.md describes them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from enum import IntEnum

from rkdiff.capture.flatbuffer import DamagedError, Table
from rkdiff.capture.rknn_attributes import attributes_of, normalisation_details
from rkdiff.capture.rknn_container import (
    COMMANDS_ROLE,
    ENCRYPTED_MAGIC,
    FORMAT,
    TASKS_ROLE,
    Container,
    Slots,
    open_container,
)
from rkdiff.capture.rknn_container import MAGIC as MAGIC
from rkdiff.capture.rknn_tasks import COMMAND_BUFFER, LOOP_STATE, loop_relocations, read_jobs
from rkdiff.errors import RkdiffError
from rkdiff.trace import Buffer, Op, Origin, Tensor, Trace
from rkdiff.trace.validation import check_trace
from rkdiff.util import limits
from rkdiff.util.phrases import ordinal

INTERNAL_ARENA = "internal"
WITHOUT_WEIGHTS = "The model was built with remove_weight: its weights are in another .rknn, so it cannot run alone."
_ON_NPU = 2
_DTYPES = {1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64", 9: "bool",
           10: "float16", 11: "float64", 12: "uint32", 13: "uint64"}  # fmt: skip
_FEATURE_ROLES = {1: "input", 2: "output", 3: "intermediate"}
_ATOM_LAYOUT, _KERNEL_LAYOUT = 64, 65
_SYNC_PREFIX = "tempMC"
"""Scratch tensors of multi-core schedules. The file holds leftover memory for them, which differs in every build."""
_CONFIGURATION_SUFFIXES, _CONFIGURATION_SHARE = ("_BScfgTensor", "_BNcfgTensor"), 32
"""The RK3576 reads only the first 32nd of these constants. The rest is leftover memory too."""
_SHARED_CONFIGURATION_BYTES = 64
"""What an Add reads of such a constant that it shares with other readers of its input."""


class _RootSlot(IntEnum):
    FAMILY, GRAPHS, DESCRIPTION = 1, 2, 3


class _GraphSlot(IntEnum):
    TENSORS, OPS = 0, 1


class _TensorSlot(IntEnum):
    TYPE, LAYOUT, ROLE, NATIVE_SHAPE, SHAPE, NAME = range(6)


class _OpSlot(IntEnum):
    TYPE, NAME, DEVICE, INPUTS, OUTPUTS = range(1, 6)


class OlderFormatError(RkdiffError):
    """The model's register stream cannot be read. `trace` has all the rest: versions, tensors and ops."""

    def __init__(self, trace: Trace) -> None:
        origin = trace.origin
        super().__init__(
            f"toolkit {origin.toolkit} built this model for the {origin.chip}, in format {origin.details['format']}; "
            f"rkdiff reads register streams from format {FORMAT} on (toolkit 1.6 and later)"
        )
        self.trace = trace


def recognises(content: bytes) -> bool:
    return content.startswith((MAGIC, ENCRYPTED_MAGIC))


def read_rknn(content: bytes, input_shapes: Mapping[str, tuple[int, ...]] | None = None) -> Trace:
    """The model as compiled, with one job for each of its core counts.

    A model that was built for several input sizes has a graph for each. `input_shapes` chooses among them.
    """
    container = open_container(content)
    graphs = container.root.tables(_RootSlot.GRAPHS)
    if not graphs:
        raise DamagedError("it has no graph")
    number = next((number for number, graph in enumerate(graphs) if _takes(graph, input_shapes or {})), 0)
    graph = graphs[number]
    entries = graph.tables(_GraphSlot.TENSORS)
    names = [entry.text(_TensorSlot.NAME) for entry in entries]
    op_entries = graph.tables(_GraphSlot.OPS)
    ops = tuple(_op(entry, names, container.slots) for entry in op_entries)
    biases = {op.inputs[2] for op in ops if op.type.startswith("Conv") and len(op.inputs) > 2}

    # An output that a later op also reads has the role of an intermediate tensor.
    results = {name for op in ops if op.type == "OutputOperator" for name in op.inputs[:1]}

    buffers: dict[str, Buffer] = {}
    tensors, streams = [], {}
    for entry, name in zip(entries, names, strict=True):
        role = entry.integer(_TensorSlot.ROLE, "u1")
        if role in (COMMANDS_ROLE, TASKS_ROLE):
            streams[role] = container.data_of(entry, role) if container.has_readable_tasks else b""
        elif role and name not in buffers:
            buffers[name] = _buffer(entry, name, name in biases, container)
            if name in results and buffers[name].role == "intermediate" and not _is_copied_out(name, ops):
                buffers[name] = replace(buffers[name], role="output")
            tensors.append(_tensor(entry, buffers[name], container.slots))
    if not container.has_readable_tasks:
        note = "The register stream of this format cannot be read, so there are no tasks."
        raise OlderFormatError(
            Trace(_origin(container), (), tuple(buffers.values()), tuple(tensors), ops, notes=(note,))
        )
    _fill_shared_constants(buffers, graphs, container)
    commands = streams.get(COMMANDS_ROLE, b"")
    jobs = read_jobs(graph, op_entries, streams.get(TASKS_ROLE, b""), commands, set(buffers), container.slots)
    if commands:
        buffers.setdefault(COMMAND_BUFFER, Buffer(COMMAND_BUFFER, "commands", len(commands)))
    if LOOP_STATE in buffers and not container.sections:
        addresses = loop_relocations(graph, set(buffers), container.slots)
        buffers[LOOP_STATE] = replace(buffers[LOOP_STATE], relocations=addresses)
    note = f"The model has {len(graphs)} graphs, one for each input size; this is the {ordinal(number + 1)}."
    notes: tuple[str, ...] = (note,) if len(graphs) > 1 else ()
    if any(buffer.role == "weights" and buffer.data is None for buffer in buffers.values()):
        notes += (WITHOUT_WEIGHTS,)
    trace = Trace(_origin(container), jobs, tuple(buffers.values()), tuple(tensors), ops, notes=notes)
    check_trace(trace, "the file")
    return trace


def _is_copied_out(name: str, ops: tuple[Op, ...]) -> bool:
    """On some chips the output op has tasks, which copy the result to the tensor that the program reads."""
    return any(op.type == "OutputOperator" and name in op.inputs and op.outputs for op in ops)


def _fill_shared_constants(buffers: dict[str, Buffer], graphs: list[Table], container: Container) -> None:
    """Graphs for several input sizes store a constant once. Weights that no graph stores have no known content."""
    empty = {name for name, buffer in buffers.items() if buffer.data == b"" and buffer.size}
    empty -= {name for name in empty if name.startswith(_SYNC_PREFIX)}
    entries = [entry for graph in graphs for entry in graph.tables(_GraphSlot.TENSORS)] if empty else []
    for entry in entries:
        name = entry.text(_TensorSlot.NAME)
        if name in empty and (data := _buffer(entry, name, False, container).data):
            buffers[name] = replace(buffers[name], data=data)
            empty.remove(name)
    buffers.update({name: replace(buffers[name], data=None) for name in empty if buffers[name].role == "weights"})


def _takes(graph: Table, shapes: Mapping[str, tuple[int, ...]]) -> bool:
    entries = graph.tables(_GraphSlot.TENSORS) if shapes else []
    held = {entry.text(_TensorSlot.NAME): entry.integers(_TensorSlot.SHAPE) for entry in entries}
    return all(held.get(name, shape) == shape for name, shape in shapes.items())


def _origin(container: Container) -> Origin:
    root, slots = container.root, container.slots
    version = root.text(slots.version_text)
    details = {
        "format": container.format_name,
        "compiler": version,
        "npu": root.text(_RootSlot.FAMILY),
        "framework": root.text(slots.framework),
        "inputs": root.text(slots.inputs),
        "outputs": root.text(slots.outputs),
        **normalisation_details(root.text(_RootSlot.DESCRIPTION)),
    }
    toolkit = version.replace("(", "-").replace("+", "-").partition("-")[0]
    return Origin(chip=root.text(slots.target).lower(), kind="vendor", toolkit=toolkit, details=details)


def _buffer(entry: Table, name: str, is_bias: bool, container: Container) -> Buffer:
    slots, number = container.slots, entry.integer(_TensorSlot.ROLE, "u1")
    size = entry.integer(slots.tensor_bytes, "u4")
    limits.check(size, limits.TENSOR_BYTES, f"the size in bytes of tensor {name!r}")
    if role := _FEATURE_ROLES.get(number):
        return Buffer(name, role, size, arena=INTERNAL_ARENA, arena_offset=entry.integer(slots.arena_offset, "u4"))
    is_weights = entry.integer(_TensorSlot.LAYOUT, "u1") == _KERNEL_LAYOUT
    data = (
        b"" if name.startswith(_SYNC_PREFIX) or not container.has_readable_tasks else container.data_of(entry, number)
    )
    if name.endswith(_CONFIGURATION_SUFFIXES):
        read = max(len(data) // _CONFIGURATION_SHARE, _SHARED_CONFIGURATION_BYTES if "_NamedByInput_" in name else 0)
        data = data[:read].ljust(len(data), b"\0")
    return Buffer(name, "weights" if is_weights else "bias" if is_bias else "constant", max(size, len(data)), data)


def _tensor(entry: Table, buffer: Buffer, slots: Slots) -> Tensor:
    shape, native = entry.integers(_TensorSlot.SHAPE), entry.integers(_TensorSlot.NATIVE_SHAPE)
    layout = entry.integer(_TensorSlot.LAYOUT, "u1")
    tensor = Tensor(
        buffer.name, buffer.role, _DTYPES.get(entry.integer(_TensorSlot.TYPE, "u1"), "uint8"), shape, buffer.name,
        layout="kernels" if layout == _KERNEL_LAYOUT else "plain", native_shape=native,
        scales=tuple(entry.array(slots.scales, "f4").tolist()), zero_points=entry.integers(slots.zero_points),
    )  # fmt: skip
    if layout != _ATOM_LAYOUT or len(native) != 5:
        return tensor
    _, planes, height, width, channels = native
    if planes == 1 and len(shape) == 4 and channels == shape[1] <= 4:
        return replace(tensor, layout="packed", row_pitch=_aligned(width, entry.integer(slots.row_alignment, "u1")))
    pixels = height * width
    stride = pixels if pixels == 1 else _aligned(pixels, entry.integer(slots.plane_alignment, "u1"))
    return replace(tensor, layout="planar", plane_stride=stride)


def _aligned(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple if multiple else count


def _op(entry: Table, tensor_names: list[str], slots: Slots) -> Op:
    def named(slot: int) -> tuple[str, ...]:
        indices = entry.integers(slot)
        if max(indices, default=-1) >= len(tensor_names):
            raise DamagedError("an op names a tensor that its graph lacks")
        return tuple(tensor_names[index] if index >= 0 else "" for index in indices)

    device = "npu" if entry.integer(_OpSlot.DEVICE, "u1") == _ON_NPU else "cpu"
    attributes = attributes_of(entry, slots, on_cpu=device == "cpu")
    return Op(
        entry.text(_OpSlot.NAME),
        entry.text(_OpSlot.TYPE),
        device,
        named(_OpSlot.INPUTS),
        named(_OpSlot.OUTPUTS),
        attributes,
    )
