"""Run a whole trace on logical arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkdiff.errors import RkdiffError
from rkdiff.execute import values
from rkdiff.execute.device import Device, ExecutionError
from rkdiff.execute.session import Session
from rkdiff.hardware.chip import Chip
from rkdiff.layout import features
from rkdiff.trace import Tensor, Trace

Inputs = Mapping[str, NDArray[Any]] | Sequence[NDArray[Any]]
"""Real values by tensor name, or in the order of the trace's inputs. Those left out keep their recorded content."""

SENTINEL = bytes.fromhex("a55a c35b 965a 3c5b 695a e15b d25a 875b")
"""Fills the outputs before a run. It counts only in whole atoms, the least that the chip writes, because any
single int8 value could be a result. Read as fp16, its values are about 200."""


@dataclass(frozen=True, eq=False)
class Output:
    tensor: Tensor
    values: NDArray[np.float32]
    raw: NDArray[Any]
    """In the tensor's own type."""
    unwritten: NDArray[np.bool_]
    """The elements that still hold the sentinel."""
    remark: str = ""
    """A sentence for the verdict, if a part of the stream did not run on the device."""


class Attempt(NamedTuple):
    outputs: dict[str, Output]
    error: ExecutionError | None
    """What stopped the stream, or wrote outside its buffer. The outputs are then as it left them."""


def run_trace(
    trace: Trace, device: Device | None = None, inputs: Inputs = (), cores: int | None = None
) -> dict[str, Output]:
    """The outputs by name, from a fresh software NPU unless a device is given."""
    outputs, error = attempt_trace(trace, device, inputs, cores)
    if error:
        raise error
    return outputs


def attempt_trace(trace: Trace, device: Device | None = None, inputs: Inputs = (), cores: int | None = None) -> Attempt:
    with Session(trace, device, cores) as session:
        prepare(session, inputs)
        error = None
        try:
            session.run()
        except ExecutionError as failure:
            error = failure
        return Attempt(read_outputs(session), error)


def prepare(session: Session, inputs: Inputs) -> None:
    """Fill the outputs with the sentinel and write the inputs."""
    tensors = session.trace.tensors_of("input")
    if not isinstance(inputs, Mapping):
        if len(inputs) > len(tensors):
            raise RkdiffError(f"{len(inputs)} inputs were given, and the trace has {len(tensors)}")
        inputs = {tensor.name: array for tensor, array in zip(tensors, inputs, strict=False)}
    # An output may share its memory with an input.
    recorded = [(tensor, _content(session, tensor)) for tensor in tensors if tensor.name not in inputs]
    for tensor in session.trace.tensors_of("output"):
        size = features.size_of(tensor, session.chip)
        session.write_bytes(tensor.buffer, tensor.offset, (SENTINEL * -(-size // len(SENTINEL)))[:size])
    for tensor, content in recorded:
        session.write_bytes(tensor.buffer, tensor.offset, content)
    for name, array in inputs.items():
        session.write(name, array)


def read_outputs(session: Session) -> dict[str, Output]:
    outputs = {}
    for tensor in session.trace.tensors_of("output"):
        content = _content(session, tensor)
        raw = features.unpack(content, tensor, session.chip)
        outputs[tensor.name] = Output(
            tensor, values.decode(raw, tensor), raw, _unwritten(content, tensor, session.chip), session.remark
        )
    return outputs


def _content(session: Session, tensor: Tensor) -> bytes:
    return session.read_bytes(tensor.buffer, tensor.offset, features.size_of(tensor, session.chip))


def _unwritten(content: bytes, tensor: Tensor, chip: Chip) -> NDArray[np.bool_]:
    words = np.frombuffer(content, "<u8", len(content) // chip.atom_bytes * chip.atom_bytes // 8)
    intact = words == np.tile(np.frombuffer(SENTINEL, "<u8"), len(content) // len(SENTINEL) + 1)[: len(words)]
    step = chip.atom_bytes // 8
    atoms = np.logical_and.reduce([intact[first::step] for first in range(step)])
    if not atoms.any():
        return np.zeros(tensor.shape, bool)
    marks = np.repeat(np.append(atoms, atoms[-1]), chip.atom_bytes)
    unsigned = replace(tensor, dtype=f"u{features.dtype_of(tensor).itemsize}")
    return features.unpack(marks.tobytes(), unsigned, chip).astype(bool)
