"""A compiled model, op by op, stopping at each tensor that the source model also has."""

from __future__ import annotations

import math
import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from rkdiff.execute.device import ExecutionError, UnsupportedModeError
from rkdiff.execute.session import CannotExecute, Session
from rkdiff.numerics.tolerance import rms
from rkdiff.trace import Trace
from rkdiff.workload.inputs import Array

_ENDS = ("InputOperator", "OutputOperator")
_MOST_COARSENESS = 0.08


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
    """After each stop the caller may write the tensor, and has to where there was an obstacle."""

    trace: Trace
    session: Session
    matched: Collection[str]
    withheld: Collection[int]
    """Ops that must not be submitted."""
    seconds: dict[int, float] = field(default_factory=dict)
    coarseness: dict[str, float] = field(default_factory=dict)
    """For each quantised tensor that only the compiled graph has: its step over its rms."""

    def stops(self) -> Iterator[tuple[str, Array | Obstacle]]:
        missing: dict[str, Obstacle] = {}
        for index, op in enumerate(self.trace.ops):
            if op.type in _ENDS:
                continue
            obstacle = next((missing[name] for name in op.inputs if name in missing), None) or self._run(index)
            for name in op.outputs:
                if name in self.matched:
                    yield name, obstacle or self.session.read(name)
                elif obstacle:
                    missing[name] = obstacle
                else:
                    self._look_at(name)

    def coarseness_of(self, names: Iterable[str]) -> float:
        """Bounded, because a defect that empties such a tensor must not excuse itself."""
        return min(math.hypot(*(self.coarseness.get(name, 0) for name in names)), _MOST_COARSENESS)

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

    def _look_at(self, name: str) -> None:
        tensor = self.session.tensor(name)
        if tensor.dtype == "int8" and tensor.scales:
            self.coarseness[name] = 1 / max(rms(self.session.read(name)) / tensor.scales[0], 1)
