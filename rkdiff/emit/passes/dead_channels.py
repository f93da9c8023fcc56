"""Zeroes the weights round channels whose value does not depend on the input, as the vendor's compiler does.

The results and the tasks stay the same. Weights are multiplied by zero, so they keep their signs.
"""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rkdiff.workload.model import Constant, Operation, Workload
from rkdiff.workload.operands import Floats

_Channels = NDArray[np.intp]


def without_dead_channels(workload: Workload) -> Workload:
    pruner = _Pruner(workload)
    for node in workload.operations:
        if pruner.is_own_convolution(node):
            pruner.prune(node)
    operations = tuple(
        node._replace(attributes={"blank": pruner.blank[node.outputs[0]]}) if node.outputs[0] in pruner.blank else node
        for node in workload.operations
    )
    return replace(workload, constants=pruner.constants, operations=operations)


class _Pruner:
    def __init__(self, workload: Workload) -> None:
        self._workload, self.constants = workload, dict(workload.constants)
        self.blank: dict[str, _Channels] = {}
        """For the result of a global mean, the channels that are all zeros."""
        self._makers = {node.outputs[0]: node for node in workload.operations}
        self._readers: defaultdict[str, list[Operation]] = defaultdict(list)
        for node in workload.operations:
            for name in node.inputs:
                self._readers[name].append(node)

    def is_own_convolution(self, node: Operation | None) -> bool:
        """A dense or depthwise one, with weights and a bias that nothing else reads."""
        if node is None or node.kind != "Conv" or len(node.inputs) < 3:
            return False
        if not all(name in self.constants and len(self._readers[name]) == 1 for name in node.inputs[1:]):
            return False
        return node.attributes.get("group", 1) == 1 or self._is_depthwise(node)

    def prune(self, node: Operation) -> None:
        weights, bias = (self.constants[name].values() for name in node.inputs[1:])
        kernels = weights.reshape(len(weights), -1)
        after = self._only_reader(node.outputs[0])
        ceiling, incoming = _ceiling(after), _ceiling(self._makers.get(node.inputs[0]))
        highest = kernels.max(axis=1)
        constant = highest == 0
        constant[constant] = ~kernels[constant].any(axis=1)
        if ceiling and incoming:
            dead = (bias <= 0) & ~constant & (highest <= (-bias / incoming if incoming < math.inf else 0))
            if incoming < math.inf:
                dead[dead] = np.maximum(kernels[dead], 0).sum(axis=1) * incoming + bias[dead] <= 0
            self._clear_kernels(node, np.flatnonzero(dead))
            if self._is_depthwise(node):
                self._clear_source(node, np.flatnonzero(dead))
            constant |= dead
        if constant.any():
            values = np.clip(bias[constant], 0, ceiling) if ceiling else bias[constant]
            self._pass_on(after.outputs[0] if after and ceiling else node.outputs[0], np.flatnonzero(constant), values)

    def _clear_source(self, node: Operation, channels: _Channels) -> None:
        """The channels that only dead depthwise kernels read need not be made."""
        activation = self._makers[node.inputs[0]]
        source = self._makers.get(activation.inputs[0])
        if (
            source
            and self.is_own_convolution(source)
            and all(self._only_reader(n.inputs[0]) for n in (node, activation))
        ):
            self._clear_kernels(source, channels)

    def _pass_on(self, name: str, channels: _Channels, values: Floats) -> None:
        """Readers take a constant channel into their bias. With padding, they can do so only if it is zero."""
        for reader in self._readers[name]:
            if reader.kind == "MaxPool":
                self._pass_on(reader.outputs[0], channels, values)
            elif reader.kind == "GlobalAveragePool":
                self.blank[reader.outputs[0]] = channels[values == 0]
                self._pass_on(reader.outputs[0], channels[values == 0], values[values == 0])
            elif self.is_own_convolution(reader):
                padded = any(reader.attributes.get("pads", ())) or "SAME" in reader.attributes.get("auto_pad", "")
                taken = values == 0 if padded else np.full(len(values), True)
                self._take_in(reader, channels[taken], values[taken])

    def _take_in(self, node: Operation, channels: _Channels, values: Floats) -> None:
        weights, bias = map(self._editable, node.inputs[1:])
        if self._is_depthwise(node):
            bias[channels] += weights[channels].sum(axis=tuple(range(1, weights.ndim))) * values
            weights[channels] *= 0
        else:
            bias += weights[:, channels].sum(axis=tuple(range(2, weights.ndim))) @ values
            weights[:, channels] *= 0

    def _clear_kernels(self, node: Operation, channels: _Channels) -> None:
        if len(channels):
            weights, bias = map(self._editable, node.inputs[1:])
            weights[channels] *= 0
            bias[channels] = 0

    def _editable(self, name: str) -> Floats:
        values = np.array(self.constants[name].values(), np.float32)
        self.constants[name] = Constant.of(self.constants[name].name, values)
        return values

    def _is_depthwise(self, node: Operation) -> bool:
        kernels, channels = self.constants[node.inputs[1]].shape[:2]
        return channels == 1 and kernels == node.attributes.get("group", 1) > 1

    def _only_reader(self, name: str) -> Operation | None:
        readers = self._readers[name]
        return readers[0] if len(readers) == 1 and name not in self._workload.outputs else None


def _ceiling(node: Operation | None) -> float:
    """Of a ReLU, or of a Clip from zero. For any other node, 0."""
    bounds = node.attributes["activation"].bounds if node and node.kind == "Activation" else None
    return float(bounds[1]) if bounds and bounds[0] == 0 else 0
