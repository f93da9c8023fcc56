"""The CPU ops that have to be run for a captured model.

A capture records what the host wrote before each job, so it holds the result of every CPU op that feeds the NPU. It
does not hold the results of those that make the model's outputs.
"""

from __future__ import annotations

from rkdiff.trace import Trace


def output_ops(trace: Trace) -> list[int]:
    """The CPU ops between the NPU's results and the outputs, in order. Empty unless every task names its op."""
    on_npu = {task.op for task in trace.tasks}
    if None in on_npu:
        return []
    needed, found = {tensor.name for tensor in trace.tensors_of("output")}, []
    for index, op in reversed(list(enumerate(trace.ops))):
        if op.device == "cpu" and index not in on_npu and op.inputs and not needed.isdisjoint(op.outputs):
            needed.update(op.inputs)
            found.append(index)
    return found[::-1]
