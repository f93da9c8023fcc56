"""Runs a compiled model op by op, and goes on past an op that cannot run."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from rkdiff.execute.device import ExecutionError, UnsupportedModeError
from rkdiff.execute.session import CannotExecute, Session
from rkdiff.layout import features
from rkdiff.workload.input_spec import Array


@dataclass(frozen=True)
class Obstacle:
    """Why a tensor was not computed."""

    op: int
    reason: str
    fault: ExecutionError | None = None
    """Set when the stream is to blame, and not a gap in what can be executed."""
    withheld: bool = False


@dataclass
class Execution:
    session: Session
    withheld: Collection[int] = ()
    """Ops that must not be submitted."""
    seconds: dict[int, float] = field(default_factory=dict)
    _missing: dict[str, Obstacle] = field(default_factory=dict)
    _computed: set[str] = field(default_factory=set)

    def tensors(self, ops: Iterable[int] | None = None) -> Iterator[tuple[str, Obstacle | None]]:
        """Each tensor as soon as its op has run. One that was not computed stops its readers, unless it is supplied."""
        trace = self.session.trace
        for index in range(len(trace.ops)) if ops is None else ops:
            op = trace.ops[index]
            if op.type == "InputOperator" or not op.outputs:
                continue
            obstacle = next((self._missing[name] for name in op.inputs if name in self._missing), None)
            obstacle = obstacle or self._run(index)
            for name in filter(None, op.outputs):
                if obstacle:
                    self._missing[name] = obstacle
                else:
                    self._computed.add(name)
                yield name, obstacle

    def supply(self, name: str, stored: Array) -> None:
        """The unused channels of an int8 tensor's last plane stay as its op wrote them: a MatMul sums over them too."""
        session, tensor = self.session, self.session.tensor(name)
        spare = -tensor.shape[1] % tensor.native_shape[-1] if tensor.layout == "planar" and tensor.zero_points else 0
        if spare and tensor.role != "input":
            padded = replace(tensor, shape=(tensor.shape[0], tensor.shape[1] + spare, *tensor.shape[2:]))
            held = session.read_bytes(tensor.buffer, tensor.offset, features.size_of(padded, session.chip))
            whole = np.full(padded.shape, tensor.zero_points[0], stored.dtype)
            if name in self._computed:
                whole[...] = features.unpack(held, padded, session.chip)
            whole[:, : tensor.shape[1]] = stored
            session.write_bytes(tensor.buffer, tensor.offset, features.pack(whole, padded, session.chip))
        else:
            session.write_raw(name, stored)
        self._missing.pop(name, None)

    def _run(self, index: int) -> Obstacle | None:
        if index in self.withheld:
            return Obstacle(index, "lint found an error, and a bad submit can hang the board", withheld=True)
        start = time.perf_counter()
        try:
            self.session.run_op(index)
        except (CannotExecute, UnsupportedModeError) as error:
            return Obstacle(index, error.reason)
        except ExecutionError as error:
            return Obstacle(index, str(error), error)
        self.seconds[index] = time.perf_counter() - start
        return None
