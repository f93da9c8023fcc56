"""The activations that the NPU reads from a lookup table, and how far the vendor's tables are from the true curves."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from rkdiff.trace import Op


class TableActivation(NamedTuple):
    """The table's error is at most `absolute + relative * |result|`, before the result is rounded."""

    name: str
    absolute: float
    relative: float = 0.0
    recurrent: bool = False
    """The tables' errors enter a state, and add up over the time steps."""

    def __str__(self) -> str:
        if self.recurrent:
            return (
                f"the NPU reads the {self.name}'s Sigmoid and Tanh from tables, which together are off by up to "
                f"{self.absolute:g} in each time step"
            )
        known = f"{self.absolute:g}" + (f" plus {self.relative:.0%}" if self.relative else "")
        return f"the NPU reads {self.name} from a table, which is known to be off by up to {known}"


# Most of each error arises beyond the ends of the table, where the curve is continued as a straight line.
# tests/network/test_tables.py measures each figure on the vendor's stream.
ACTIVATIONS = (
    TableActivation("HardSigmoid", 0.0003),
    TableActivation("HardSwish", 0.001),
    TableActivation("Sigmoid", 0.002),
    TableActivation("Swish", 0.018),
    TableActivation("Tanh", 0.005),
    TableActivation("Gelu", 0.008),
    TableActivation("Mish", 0.016),
    TableActivation("Softplus", 0.019, 0.019),
    TableActivation("Elu", 0.002),
    TableActivation("LSTM", 0.007, recurrent=True),
    TableActivation("GRU", 0.007, recurrent=True),
)


def activation_in(ops: Iterable[Op]) -> TableActivation | None:
    """Of the last op that has one. A fused op's type ends in its activation's, as in `ConvExSwish`."""
    found = (each for op in reversed(list(ops)) for each in ACTIVATIONS if op.device == "npu" and each.name in op.type)
    return next(found, None)
