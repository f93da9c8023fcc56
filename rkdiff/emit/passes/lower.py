"""Turns each op of a Workload into work for the NPU or, where the NPU cannot do it, into an op for the host."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module

from rkdiff.emit.passes import ends
from rkdiff.emit.passes.builder import GraphBuilder
from rkdiff.emit.passes.fuse import fuse
from rkdiff.emit.passes.host import run_on_host
from rkdiff.emit.passes.quantiser import Quantiser, Sample
from rkdiff.emit.passes.simplify import simplify
from rkdiff.emit.registers.settings import BeyondHardwareError
from rkdiff.hardware.chip import Chip
from rkdiff.layout.quantise import Scales
from rkdiff.workload.model import Operation, Workload

_LOWERINGS = {
    "Conv": "convolutions.lower_conv",
    "ConvTranspose": "convolutions.lower_transposed",
    "Dense": "convolutions.lower_dense",
    "ChannelAffine": "pointwise.lower_batch_norm",
    "Activation": "pointwise.lower_activation",
    **dict.fromkeys(("Add", "Sub", "Mul", "Div"), "pointwise.lower_elementwise"),
    **dict.fromkeys(("MaxPool", "GlobalMaxPool"), "pools.lower_max_pool"),
    **dict.fromkeys(("AveragePool", "GlobalAveragePool"), "pools.lower_average_pool"),
    **dict.fromkeys(("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Dropout"), "slicing.lower_reshape"),
    "Transpose": "slicing.lower_transpose",
    "Concat": "slicing.lower_concat",
    "Split": "slicing.lower_split",
    **dict.fromkeys(("Slice", "Gather"), "slicing.lower_slice"),
    "Pad": "slicing.lower_pad",
    "Resize": "resize.lower_resize",
    "MatMul": "attention.lower_matmul",
    "Softmax": "attention.lower_softmax",
    "Norm": "attention.lower_layer_norm",
}
"""Each function's module is imported on first use, since most commands compile one convolution and must start fast."""
_NOT_IN_ONNX = ("Dense", "Activation", "Norm")


def lower(workload: Workload, chip: Chip, scales: Scales | None = None, samples: Sequence[Sample] = ()) -> GraphBuilder:
    """The ops in the order in which they run, from the input ops to the output ops."""
    if workload.seed is None:
        from rkdiff.emit.passes.dead_channels import without_dead_channels
        from rkdiff.emit.passes.qdq import without_qdq

        workload, stated = without_qdq(workload)
        simple = without_dead_channels(simplify(workload))
    else:
        stated, simple = {}, simplify(workload)
    quantiser = Quantiser(workload, samples, scales or Scales({}), stated)
    graph = GraphBuilder(fuse(simple), chip, quantiser)
    for name in workload.inputs:
        ends.add_input(graph, name)
    for operation in graph.workload.operations:
        _lower(graph, operation)
        for name in operation.outputs:
            if name in workload.outputs:
                ends.add_output(graph, name)
    quantiser.check_all_used()
    return graph


def _lower(graph: GraphBuilder, operation: Operation) -> None:
    """A named op is meant to show the NPU's stream, so one that the NPU cannot do is refused."""
    try:
        if operation.kind not in _LOWERINGS:
            raise BeyondHardwareError("the NPU has no such op")
        module, function = _LOWERINGS[operation.kind].split(".")
        with graph.attempt():
            getattr(import_module(f"{__package__}.{module}"), function)(graph, operation)
    except BeyondHardwareError as error:
        if "parts" in operation.attributes:
            for part in operation.attributes["parts"]:
                _lower(graph, part)
        elif "source" in operation.attributes:
            run_on_host(graph, operation.attributes["source"], str(error))
        elif graph.workload.seed is not None or operation.kind in _NOT_IN_ONNX:
            raise
        else:
            run_on_host(graph, operation, str(error))
