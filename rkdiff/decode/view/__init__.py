"""What a Rockchip task reads, computes and writes, worked out from its registers.

`TaskView` holds the formulas. `TraceView` applies them to all the tasks of a trace at once, for lint and alignment.
The software NPU applies them to one task at a time.
"""

from rkdiff.decode.view.fields import Mask, Numbers
from rkdiff.decode.view.footprints import Footprint, footprints
from rkdiff.decode.view.implied import own_name
from rkdiff.decode.view.task import Loop, TaskView, Walk
from rkdiff.decode.view.trace import TraceView

__all__ = ["Footprint", "Loop", "Mask", "Numbers", "TaskView", "TraceView", "Walk", "footprints", "own_name"]
