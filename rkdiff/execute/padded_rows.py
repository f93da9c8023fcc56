"""LSTM and GRU ops whose rows are not whole atoms. Their tasks use padded copies, which the host fills and empties."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkdiff.hardware.chip import Chip
from rkdiff.trace import Op, Task, Tensor
from rkdiff.util.integers import round_up

_INITIAL_STATES = {"LSTM": slice(5, 7), "GRU": slice(5, 6)}
"""Which of an op's inputs they are."""
_INPUT_COPY, _OUTPUT_COPY = "_exSecondary1", "_exSecondary2"


class PaddedCopies(NamedTuple):
    """A copy is None where the tasks use the op's own tensors."""

    op: Op
    input: Tensor | None
    outputs: Tensor | None
    """It holds the outputs one after another."""
    variable_state: bool
    """An initial state is not a constant. Where the vendor's runtime puts its padded copy is not known."""


def padded_copies(op: Op, tensors: Mapping[str, Tensor], tasks: Sequence[Task]) -> PaddedCopies | None:
    if op.type not in _INITIAL_STATES:
        return None
    addressed = {name for task in tasks for _, name in task.relocations}
    operands = [tensors[name] for name in op.inputs if name in tensors]
    source, results = (
        next((tensor for tensor in operands if suffix in tensor.name and tensor.buffer in addressed), None)
        for suffix in (_INPUT_COPY, _OUTPUT_COPY)
    )
    states = (tensors[name] for name in op.inputs[_INITIAL_STATES[op.type]] if name in tensors)
    variable_state = any(state.role != "constant" for state in states)
    return PaddedCopies(op, source, results, variable_state) if source or results else None


def padded(stored: NDArray[Any], chip: Chip) -> bytes:
    """Each row filled to whole atoms with bytes of zero, whatever the zero point."""
    widths = [(0, 0)] * (stored.ndim - 1) + [(0, -stored.shape[-1] % (chip.atom_bytes // stored.itemsize))]
    return np.pad(stored, widths).tobytes()


def unpadded(content: bytes, tensors: list[Tensor], chip: Chip) -> list[NDArray[Any]]:
    """The tensors that lie one after another in a padded copy."""
    arrays, offset = [], 0
    for tensor in tensors:
        dtype = np.dtype(tensor.dtype)
        shape = (*tensor.shape[:-1], round_up(tensor.shape[-1], chip.atom_bytes // dtype.itemsize))
        size = int(np.prod(shape)) * dtype.itemsize
        arrays.append(np.frombuffer(content[offset : offset + size].ljust(size, b"\0"), dtype).reshape(shape))
        offset += size
    return [array[..., : tensor.shape[-1]] for array, tensor in zip(arrays, tensors, strict=True)]
