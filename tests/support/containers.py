"""Small .rknn, .tflite and .pte files, written slot by slot so that any of them can be made to lie."""

import struct

import flatbuffers
import numpy as np

from rkdiff.emit.generate import generate
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import CLOSING_WORDS, WORD_BYTES
from rkdiff.workload.shape import Shape


def flatbuffer(root, identifier=None):
    """A table is a dict by slot. An object that occurs twice is stored once."""
    builder, stored = flatbuffers.Builder(), {}

    def store(value):
        if id(value) not in stored:
            stored[id(value)] = value, write(value)
        return stored[id(value)][1]

    def write(value):
        if isinstance(value, str | bytes):
            return builder.CreateString(value)
        if isinstance(value, dict):
            places = {slot: store(member) for slot, member in value.items() if not isinstance(member, int)}
            builder.StartObject(max(value, default=0) + 1)
            for slot, member in value.items():
                if slot in places:
                    builder.PrependUOffsetTRelativeSlot(slot, places[slot], 0)
                else:
                    # Little-endian, so that it reads the same at any narrower width.
                    builder.PrependInt64Slot(slot, member, 0)
            return builder.EndObject()
        if isinstance(value, np.ndarray):
            builder.StartVector(value.nbytes // len(value), len(value), 8)
            for byte in value.tobytes()[::-1]:
                builder.PrependByte(byte)
            return builder.EndVector()
        if not value or isinstance(value[0], int):
            return builder.CreateNumpyVector(np.array(value, np.int32))
        members = [store(member) for member in value]
        builder.StartVector(4, len(members), 4)
        for place in reversed(members):
            builder.PrependUOffsetTRelative(place)
        return builder.EndVector()

    builder.Finish(store(root), identifier)
    return bytes(builder.Output())


def rknn_model(input=(), op=(), graph=(), words=None, tasks=1):
    """One convolution. The first three replace slots of the input tensor, the op and the graph."""
    trace = generate(Shape.parse("c8_h4_w4_oc8_k1"))
    (task,) = trace.tasks
    words = len(task.commands) // WORD_BYTES - CLOSING_WORDS if words is None else words
    descriptor = struct.pack("<8IQ", 0, 0, task.enable_mask, task.interrupt_mask, task.interrupt_clear, 0, words, 0, 0)
    feature = {0: 10, 1: 64, 3: [1, 1, 4, 4, 8], 4: [1, 8, 4, 4], 12: 512}
    tensors = [
        {**feature, 2: 1, 5: "input", **dict(input)},
        {0: 10, 1: 65, 2: 4, 4: [8, 8, 1, 1], 5: "weights", 18: 2},
        {0: 1, 2: 4, 4: [8], 5: "bias", 18: 3},
        {**feature, 2: 2, 5: "output", 13: 512},
        {2: 9, 18: 0},
        {2: 10, 18: 1},
    ]
    blobs = task.commands, descriptor * tasks, trace.buffer("weights").data, bytes(64)
    relocations = [{0: name, 1: np.array([[0, at // WORD_BYTES]], np.uint32)} for at, name in task.relocations]
    ops = [{1: "Conv", 2: "Conv:y", 3: 2, 4: [0, 1, 2], 5: [3], 10: [tasks], **dict(op)}]
    graphs = [{0: tensors, 1: ops, 7: relocations, **dict(graph)}]
    body = flatbuffer({2: graphs, 7: "2.3.2", 8: "rk3588", 20: [{0: blob} for blob in blobs]}, b"RKNN")
    return struct.pack("<4s4xQQ40x", b"RKNN", 6, len(body)) + body


def ethosu_payload(names=("NPU_SET_OFM_DEPTH_M1", "NPU_OP_CONV", "NPU_OP_POOL", "NPU_OP_STOP")):
    stream = b"".join(struct.pack("<HH", schema_of("ethos-u55").register(name).offset, 1) for name in names)
    return b"COP1" + struct.pack("<BBHIIBBH", 1, 0, 0, 7, 0, 2, *divmod(len(names), 2**16)) + stream


def ethosu_tflite(scratch_bytes=64, constants=(), ops=1):
    """`constants` replaces slots of the constants' buffer."""
    tensors = [{2: 1}, {2: 2}, {0: [scratch_bytes]}, {0: [0]}, {0: [1, 4], 1: 9, 3: "x"}, {0: [1, 4], 1: 9, 3: "y"}]
    graph = {0: tensors, 1: [4], 2: [5], 3: [{1: [0, 1, 2, 3, 4], 2: [5]}] * ops}
    buffers = [{}, {0: ethosu_payload()}, {0: bytes(16), **dict(constants)}]
    return flatbuffer({0: 3, 1: [{0: 32, 1: "ethos-u"}], 2: [graph], 4: buffers}, b"TFL3")


def ethosu_pte(scratch_bytes=64, method=(), root=()):
    """The last two replace slots of the method and the program."""
    parts = {b"cmd_data": ethosu_payload(), b"scratch_size": struct.pack("<I", scratch_bytes), b"vela_end_stream": b""}
    blocks = b"".join(struct.pack("<16sI12x", name, len(p)) + p + bytes(-len(p) % 16) for name, p in parts.items())
    tensor = {0: 5, 1: {0: 1, 2: [1, 4], 3: bytes([0, 1]), 9: {1: "x"}}}
    calls = [{0: 1, 1: {0: 0, 1: [3, 1]}}, {0: 2, 1: {0: 0, 1: [1, 2]}}]
    plan = {
        0: "forward", 2: [tensor, tensor, tensor, {0: 10, 1: {0: [0]}}], 3: [0], 4: [2], 5: [{2: calls}],
        6: [{0: "aten::cat", 1: "out"}], 7: [{0: "EthosUBackend", 1: {}, 2: [{0: "target", 1: b"u55"}]}],
        8: np.array([0, 64], np.int64), **dict(method),
    }  # fmt: skip
    return flatbuffer({1: [plan], 3: [{0: blocks}], **dict(root)}, b"ET12")
