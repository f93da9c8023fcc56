"""Recognises activations and layer norms, also where an exporter has spelt them out as several nodes."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from rkdiff.emit import tables
from rkdiff.emit.activation import Activation
from rkdiff.emit.tables import TableFunction
from rkdiff.workload.model import Constant, Operation, Workload

Pattern = Any
"""A tuple of a kind and its operands, a number that a constant must equal, or a name that stands for any tensor."""

_CLOSE = 1e-3
_AXIS = "axis"
"""Among what a match has found, the one axis along which all its means run."""
_ERF_GATES = [("Add", ("Erf", scaled), 1) for scaled in (("Div", "x", math.sqrt(2)), ("Mul", "x", math.sqrt(0.5)))]
_SPELT_OUT: list[tuple[Pattern, TableFunction]] = [
    (("Mul", "x", ("Sigmoid", "x")), tables.SWISH),
    (("Mul", "x", ("Tanh", ("Softplus", "x"))), tables.MISH),
    (("Mul", "x", ("HardSigmoid", "x")), tables.HARD_SWISH),
    (("Div", ("Mul", "x", ("Clip", ("Add", "x", 3), 0, 6)), 6), tables.HARD_SWISH),
    (("Mul", "x", ("Div", ("Clip", ("Add", "x", 3), 0, 6), 6)), tables.HARD_SWISH),
    *((("Mul", ("Mul", "x", gate), 0.5), tables.GELU) for gate in _ERF_GATES),
    *((("Mul", ("Mul", "x", 0.5), gate), tables.GELU) for gate in _ERF_GATES),
    *((("Mul", "x", ("Mul", gate, 0.5)), tables.GELU) for gate in _ERF_GATES),
]
_CENTRED = ("Sub", "x", ("ReduceMean", "x"))
_NORMS = [
    ("Div", _CENTRED, ("Sqrt", ("Add", ("ReduceMean", square), "epsilon")))
    for square in (("Pow", _CENTRED, 2), ("Mul", _CENTRED, _CENTRED))
]
_ONE_NODE = {
    "Sigmoid": tables.SIGMOID, "Tanh": tables.TANH, "HardSwish": tables.HARD_SWISH, "Gelu": tables.GELU,
    "Softplus": tables.SOFTPLUS, "Mish": tables.MISH, "Erf": tables.ERF,
}  # fmt: skip
_VENDOR_SUFFIXES = {tables.SWISH: "_2swish", tables.GELU: "_2gelu"}


def recognise(workload: Workload) -> Workload:
    """Activations become nodes of the kind "Activation". The nodes that they replace are left for `prune`."""
    matcher = _Matcher(workload)
    operations = tuple(matcher.norm(node) or matcher.activation(node) or node for node in workload.operations)
    return replace(workload, operations=operations, constants=matcher.constants)


def reduced_axes(workload: Workload, node: Operation) -> list[int]:
    rank, given = len(workload.shapes[node.inputs[0]]), workload.constant((*node.inputs, "")[1])
    axes = node.attributes.get("axes", range(rank) if given is None else given.tolist())
    return sorted(axis % rank for axis in axes)


class _Matcher:
    def __init__(self, workload: Workload) -> None:
        self._workload, self.constants = workload, dict(workload.constants)
        self._makers = {node.outputs[0]: node for node in workload.operations}

    def norm(self, node: Operation) -> Operation | None:
        """A "Norm" has an `axis`, an `epsilon`, and a gain and a bias for each place on that axis."""
        for pattern in _NORMS if node.kind == "Div" else ():
            found = self._match(pattern, node.outputs[0], {})
            if found and (epsilon := self._number(found["epsilon"])) is not None:
                axis = int(found[_AXIS])
                ones = Constant.of(f"{node.name}_ones", np.ones(self._workload.shapes[found["x"]][axis], np.float32))
                self.constants[ones.name] = ones
                return Operation(
                    "Norm", node.name, (found["x"], ones.name), node.outputs, {"axis": axis, "epsilon": epsilon}
                )
        return None

    def activation(self, node: Operation) -> Operation | None:
        if "float" not in self._workload.type_of(node.outputs[0]):
            return None
        source, made = node.inputs[0], self._one_node(node)
        for pattern, table in _SPELT_OUT:
            if pattern[0] == node.kind and (found := self._match(pattern, node.outputs[0], {})):
                source, made = (
                    found["x"],
                    Activation(table.name, node.name + _VENDOR_SUFFIXES.get(table, ""), table=table),
                )
        return Operation("Activation", made.name, (source,), node.outputs, {"activation": made}) if made else None

    def _one_node(self, node: Operation) -> Activation | None:
        kind, given = node.kind, node.attributes
        if kind == "Relu":
            return Activation(kind, node.name, bounds=(0, math.inf))
        if kind == "Clip":
            low, high = (*node.inputs[1:], "", "")[:2]
            floor, ceiling = self._number(low), self._number(high) if high else math.inf
            if floor is None or ceiling is None or not np.finfo(np.float16).min <= floor < ceiling:
                return None
            return Activation(kind, node.name, bounds=(floor, ceiling))
        if kind in ("LeakyRelu", "Abs"):
            slope = np.array([given.get("alpha", 0.01) if kind == "LeakyRelu" else -1], np.float32)
            return Activation(kind, node.name, slopes=Constant.of("", slope))
        if kind == "PRelu":
            return self._with_slopes(node)
        table = _ONE_NODE.get(kind)
        if kind == "HardSigmoid" and given.get("alpha", 0.2):
            table = tables.hard_sigmoid(given.get("alpha", 0.2), given.get("beta", 0.5))
        elif kind == "Elu":
            table = tables.elu(given.get("alpha", 1.0))
        return Activation(table.name, node.name, table=table) if table else None

    def _with_slopes(self, node: Operation) -> Activation | None:
        slopes, shape = self.constants.get(node.inputs[1]), self._workload.shapes[node.inputs[0]]
        if slopes is None or not np.abs(slopes.values()).max() <= np.finfo(np.float16).max:
            return None
        sizes = (1,) * (len(shape) - len(slopes.shape)) + slopes.shape
        return Activation("PRelu", node.name, slopes=slopes) if math.prod(sizes) in (1, *sizes[1:2]) else None

    def _number(self, name: str) -> float | None:
        constant = self.constants.get(name)
        return float(constant.values().item()) if constant and math.prod(constant.shape) == 1 else None

    def _match(self, pattern: Pattern, name: str, found: dict[str, str]) -> dict[str, str] | None:
        """The tensors that the pattern's names stand for, if the tensor is what the pattern says."""
        if isinstance(pattern, str):
            return {**found, pattern: name} if found.get(pattern, name) == name else None
        if not isinstance(pattern, tuple):
            number = self._number(name)
            return found if number is not None and math.isclose(number, pattern, rel_tol=_CLOSE) else None
        node, (kind, *operands) = self._makers.get(name), pattern
        if (
            node is None
            or node.kind != kind
            or len(node.inputs) < len(operands)
            or not self._has_usual_attributes(node)
        ):
            return None
        if kind == "ReduceMean":
            axis = str(reduced_axes(self._workload, node)[0])
            if found.get(_AXIS, axis) != axis:
                return None
            found = {**found, _AXIS: axis}
        for inputs in (node.inputs, node.inputs[::-1]) if kind in ("Add", "Mul") else (node.inputs,):
            so_far: dict[str, str] | None = found
            for operand, input in zip(operands, inputs, strict=False):
                so_far = None if so_far is None else self._match(operand, input, so_far)
            if so_far is not None:
                return so_far
        return None

    def _has_usual_attributes(self, node: Operation) -> bool:
        given = node.attributes
        if node.kind == "HardSigmoid":
            return math.isclose(given.get("alpha", 0.2), 1 / 6, rel_tol=_CLOSE) and given.get("beta", 0.5) == 0.5
        if node.kind == "ReduceMean":
            return bool(given.get("keepdims", 1)) and len(reduced_axes(self._workload, node)) == 1
        return True
