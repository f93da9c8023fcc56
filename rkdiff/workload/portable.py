"""A Workload as plain data, from which a process that has the onnx package writes the model."""

from __future__ import annotations

from typing import Any

from numpy.typing import NDArray

from rkdiff.workload.model import Workload


def portable_graph(workload: Workload) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The graph, which JSON can hold, and its constants. Each node is the arguments of `onnx.helper.make_node`."""
    graph = {
        "nodes": [(node.kind, node.inputs, node.outputs, node.name, node.attributes) for node in workload.operations],
        "inputs": {name: workload.shapes[name] for name in workload.inputs},
        "outputs": {name: workload.shapes[name] for name in workload.outputs},
        "opset": workload.opset,
    }
    return graph, {name: constant.values() for name, constant in workload.constants.items()}
