"""The Trace, its file format and its validation."""

from rkdiff.trace.model import Buffer, Failure, Job, Op, Origin, Patch, Relocation, Task, Tensor, Trace

__all__ = ["Buffer", "Failure", "Job", "Op", "Origin", "Patch", "Relocation", "Task", "Tensor", "Trace"]
