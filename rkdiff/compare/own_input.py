"""Checks how a program packed its input, which can be done when it was given the seeded one."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rkdiff.compare.buffers import OWN_DATA, as_first_used
from rkdiff.compare.expectation import Expectation
from rkdiff.compare.results import BufferComparison
from rkdiff.execute import values
from rkdiff.layout import features
from rkdiff.trace import Trace
from rkdiff.workload.operands import Floats


class OwnInput(NamedTuple):
    comparison: BufferComparison
    as_read: Floats
    """The logical array that the chip takes the program's bytes for."""


def own_input(trace: Trace, expectation: Expectation) -> OwnInput:
    """`trace` has its own buffers and one input tensor, whose layout is the one that its registers ask for."""
    (tensor,) = trace.tensors_of("input")
    content = (as_first_used(trace)[tensor.buffer].data or b"")[tensor.offset :]
    wanted, read = values.encode(expectation.inputs[0], tensor), features.unpack(content, tensor)
    held = np.frombuffer(content, wanted.dtype, min(len(content), features.size_of(tensor)) // wanted.itemsize)
    if np.array_equal(wanted, read):
        status, message = "equal", "the seeded input lies where the registers read it"
    elif np.array_equal(np.sort(wanted[wanted != 0]), np.sort(held[held != 0])):
        status, message = "repacked", "the seeded input is packed in another order than the registers read it in"
    else:
        status, message = "own_data", OWN_DATA
    return OwnInput(BufferComparison(tensor.buffer, "input", status, message), values.decode(read, tensor))
