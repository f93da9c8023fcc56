"""Plans for npu_client.c and npu_client.py, and those programs built."""

import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rkdiff.emit.generate import generate
from rkdiff.execute.reference import reference
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import CLOSING_WORDS, WORD_BYTES, words_of
from rkdiff.layout import features
from rkdiff.trace import Trace
from rkdiff.util.c_compiler import build_c
from rkdiff.workload import operands
from rkdiff.workload.shape import Shape

FOLDER = Path(__file__).parent
PYTHON_CLIENT = FOLDER / "npu_client.py"
_LIBRARY = ("-shared", "-fPIC")


def c_client(machine=None):
    return build_c(FOLDER / "npu_client.c", machine, ("-g", "-pthread"))


def stand_in_runtime(machine=None):
    return build_c(FOLDER / "npu_client.c", machine, (*_LIBRARY, "-DRUNTIME"))


def board_memory(machine):
    return build_c(FOLDER / "board_memory.c", machine, (*_LIBRARY, "-ldl"))


class Plan(NamedTuple):
    path: Path
    shape: Shape
    trace: Trace

    def is_right(self, content):
        """Whether these bytes are the convolution's output."""
        (tensor,) = self.trace.tensors_of("output")
        values = features.unpack(content.ljust(features.size_of(tensor), b"\0"), tensor)
        return np.allclose(values, reference(self.shape), atol=0.01, rtol=0.01)


def write_plan(path, name, trace=None, spare_bytes=0):
    """As the vendor's runtime does, it puts the weights and then the commands into one buffer."""
    shape = Shape.parse(name)
    trace = trace or generate(shape)
    (source,), (result,) = trace.tensors_of("input"), trace.tensors_of("output")
    image, places = bytearray(), {source.buffer: (1, 0), result.buffer: (2, 0)}
    for buffer in trace.buffers:
        if buffer.role in ("weights", "bias") and buffer.data:
            places[buffer.name] = 0, len(image)
            image += buffer.data + bytes(-len(buffer.data) % 64)
    base, spans, relocations = len(image), [], []
    image += bytes(max(task.offset + len(task.commands) for task in trace.tasks))
    for task in trace.tasks:
        words, start = words_of(task.commands).copy(), base + task.offset
        targets = [(position, *places[buffer]) for position, buffer in task.relocations]
        if words["offset"][-CLOSING_WORDS] == schema_of().register("PC_BASE_ADDRESS").offset:
            targets.append((words.nbytes - CLOSING_WORDS * WORD_BYTES, 0, base))
        for position, buffer, offset in targets:
            words["value"][position // WORD_BYTES] += offset
            relocations.append((start + position, buffer))
        image[start : start + words.nbytes] = words.tobytes()
        spans.append((start, len(words), task.enable_mask))
    packed = features.pack(operands.seeded_input(shape).astype(np.float16), source)
    contents = [image, packed + b"\xff" * spare_bytes, bytes(trace.buffer(result.buffer).size)]
    header = (len(contents), len(spans), len(relocations), 1, 2, features.size_of(result))
    numbers = [*header, *map(len, contents), *np.ravel(spans), *np.ravel(relocations)]
    path.write_bytes(struct.pack(f"<{len(numbers)}I", *numbers) + b"".join(contents))
    return Plan(path, shape, trace)


def recorded(trace, name="output"):
    """A buffer as the trace says that it was in the end."""
    buffer = trace.buffer(name)
    content = bytearray(buffer.data.ljust(buffer.size, b"\0"))
    for job in trace.jobs:
        for patch in job.writes + job.results:
            if patch.buffer == name:
                content[patch.offset : patch.offset + len(patch.data)] = patch.data
    return bytes(content)
