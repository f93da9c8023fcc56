"""Estimates of the cycles and the memory traffic of a stream, from its registers.

The formulas are checked against the figures of the vendor's compiler, and not against a board.
"""

from rkdiff.cost.tasks import task_cycles
from rkdiff.cost.totals import CAVEAT, Cost, extra_cost, op_costs, stream_cost

__all__ = ["CAVEAT", "Cost", "extra_cost", "op_costs", "stream_cost", "task_cycles"]
