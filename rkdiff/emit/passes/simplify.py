"""Rewrites of the source graph that leave its results as they are: one form for each op, and constants folded in."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.emit.passes.patterns import recognise, reduced_axes
from rkdiff.workload.geometry import ConvGeometry
from rkdiff.workload.model import Constant, Operation, Sizes, Workload

WEIGHTED = ("Conv", "ConvTranspose", "Dense")
"""A Dense is a Gemm or MatMul with constant weights, which it has as [outputs, inputs]."""
_EPSILON = 1e-5
_HARMLESS_EPSILON = np.float32(1e-3)
"""The vendor divides a batch norm's factor once more, by sqrt(1 + epsilon). That is a mistake, which
is copied only where it is no larger than the rounding to fp16."""


def simplify(workload: Workload) -> Workload:
    workload = _prune(recognise(_without_identities(workload)))
    for rewrite in _Rewriter.in_one_form, _Rewriter.folded:
        rewriter = _Rewriter(workload)
        for node in workload.operations:
            rewriter.keep(rewrite(rewriter, node))
        workload = _prune(rewriter.finish())
    return workload


def spatial_zero_pads(workload: Workload, node: Operation) -> tuple[int, int, int, int] | None:
    """Top, left, bottom and right, for a Pad that only puts zeros round the rows and columns of NCHW."""
    pads, value, axes = (*node.inputs[1:], "", "")[:3]
    amounts, fill = workload.constant(pads), workload.constant(value) if value else np.zeros(())
    if node.attributes.get("mode", "constant") != "constant" or axes or amounts is None or fill is None or fill.any():
        return None
    if len(amounts) != 8 or amounts.min() < 0 or amounts[[0, 1, 4, 5]].any():
        return None
    top, left, bottom, right = amounts[[2, 3, 6, 7]].tolist()
    return top, left, bottom, right


def _without_identities(workload: Workload) -> Workload:
    """Where one gives an output its name, the op before it takes that name. It stays if both names are needed."""
    names: dict[str, str] = {}
    ends, kept = {*workload.inputs, *workload.outputs}, []

    def final(name: str) -> str:
        return final(names[name]) if name in names else name

    for node in workload.operations:
        source, result = final(node.inputs[0]), node.outputs[0]
        if node.kind not in ("Identity", "Dropout") or any(node.outputs[1:]) or {source, result} <= ends:
            kept.append(node)
        elif result in ends:
            names[source] = result
        else:
            names[result] = source
    renamed = (n._replace(inputs=tuple(map(final, n.inputs)), outputs=tuple(map(final, n.outputs))) for n in kept)
    return replace(workload, operations=tuple(renamed))


def _prune(workload: Workload) -> Workload:
    """Without the nodes that no output depends on."""
    needed, kept = set(workload.outputs), []
    for node in reversed(workload.operations):
        if needed.intersection(node.outputs):
            needed.update(node.inputs)
            kept.append(node)
    return replace(workload, operations=tuple(reversed(kept)))


class _Rewriter:
    def __init__(self, workload: Workload) -> None:
        self._constants, self._shapes = dict(workload.constants), dict(workload.shapes)
        self._workload = replace(workload, constants=self._constants, shapes=self._shapes)
        self._readers = Counter([*workload.outputs, *(name for node in workload.operations for name in node.inputs)])
        self._nodes: list[Operation] = []
        self._makers: dict[str, Operation] = {}

    def keep(self, nodes: Iterator[Operation]) -> None:
        for node in nodes:
            self._nodes.append(node)
            self._makers[node.outputs[0]] = node

    def finish(self) -> Workload:
        self._shapes.update({name: constant.shape for name, constant in self._constants.items()})
        return replace(self._workload, operations=tuple(self._nodes))

    def in_one_form(self, node: Operation) -> Iterator[Operation]:
        kind, source, other = node.kind, node.inputs[0], (*node.inputs, "")[1]
        real, rank = "float" in self._workload.type_of(node.outputs[0]), len(self._shapes[source])
        if not real:
            yield node
        elif kind in ("Gemm", "MatMul") and other in self._constants and len(self._constants[other].shape) == 2:
            yield from self._dense(node)
        elif kind == "LayerNormalization":
            yield self._along_one_axis(node)
        elif kind == "BatchNormalization" and len(node.outputs) == 1 and {*node.inputs[1:]} <= self._constants.keys():
            gain, bias, mean, variance = (
                self._constants[name].values().astype(np.float32).reshape(-1, *[1] * (rank - 2))
                for name in node.inputs[1:]
            )
            deviation = np.sqrt(variance + np.float32(node.attributes.get("epsilon", _EPSILON)))
            yield from self._affine(node, gain / deviation, bias - mean * gain / deviation)
        elif kind in ("Sub", "Div") and other in self._constants:
            with np.errstate(divide="ignore"):
                values = -self._constants[other].values() if kind == "Sub" else 1 / self._constants[other].values()
            operand = self._constant(f"{node.name}_operand", values.shape, lambda: values)
            yield node._replace(kind="Add" if kind == "Sub" else "Mul", inputs=(source, operand))
        elif kind == "Neg":
            yield node._replace(
                kind="Mul", inputs=(source, self._constant(f"{node.name}_sign", (), lambda: -np.ones(())))
            )
        elif kind == "Sum" and len(node.inputs) == 2:
            yield node._replace(kind="Add")
        elif (
            kind in ("ReduceMean", "ReduceMax")
            and rank in (3, 4)
            and reduced_axes(self._workload, node) == [*range(2, rank)]
        ):
            kind, name = (
                ("GlobalAveragePool", f"{source}_gavg") if kind == "ReduceMean" else ("GlobalMaxPool", node.name)
            )
            yield Operation(kind, name, (source,), node.outputs)
        else:
            yield node

    def folded(self, node: Operation) -> Iterator[Operation]:
        """Padding goes into the convolution after it, and a constant for each channel into the weights before it."""
        source, other = (*node.inputs, "")[:2]
        if node.kind in ("Add", "Mul") and source in self._constants:
            source, other = other, source
        maker = self._makers.get(source)
        if (
            maker
            and node.kind == "Conv"
            and maker.kind == "Pad"
            and node.attributes.get("auto_pad", "NOTSET") == "NOTSET"
        ):
            if pads := spatial_zero_pads(self._workload, maker):
                total = tuple(map(sum, zip(pads, node.attributes.get("pads", (0, 0, 0, 0)), strict=True)))
                node = node._replace(
                    inputs=(maker.inputs[0], *node.inputs[1:]), attributes={**node.attributes, "pads": total}
                )
        elif maker and node.kind in ("Add", "Mul") and other in self._constants and self._readers[source] == 1:
            node = self._with_constant(maker, node, self._constants[other]) or node
        elif node.kind == "Add":
            node = self._with_own_input(source, other, node) or self._with_own_input(other, source, node) or node
        yield node

    def _with_own_input(self, result: str, input: str, node: Operation) -> Operation | None:
        """x + Conv(x) is one convolution, in which each kernel's middle tap on its own channel is larger by one."""
        maker = self._makers.get(result)
        if not maker or maker.kind != "Conv" or maker.inputs[0] != input or self._readers[result] > 1:
            return None
        stored = self._constants.get(maker.inputs[1])
        if stored is None or len(stored.shape) != 4 or self._shapes[result] != self._shapes[input]:
            return None
        shape = ConvGeometry.of(maker, self._shapes[input], stored.shape)
        row, column = shape.kernel_height // 2, shape.kernel_width // 2
        if shape.strides != (1, 1) or shape.pads[:2] != (row * shape.dilations[0], column * shape.dilations[1]):
            return None

        def weights() -> NDArray[Any]:
            values, kernels = np.array(stored.values()), np.arange(shape.out_channels)
            values[kernels, kernels % shape.weight_channels, row, column] += 1
            return values

        name = self._constant(f"{stored.name}_new", stored.shape, weights)
        return maker._replace(inputs=(input, name, *maker.inputs[2:]), outputs=node.outputs)

    def _with_constant(self, maker: Operation, node: Operation, constant: Constant) -> Operation | None:
        shape, weights, bias = self._shapes[maker.outputs[0]], *(*maker.inputs[1:], "", "")[:2]
        if maker.kind not in (*WEIGHTED, "Norm") or not {*maker.inputs[1:]} - {""} <= self._constants.keys():
            return None
        axis = 1 if maker.kind.startswith("Conv") else maker.attributes.get("axis", len(shape) - 1)
        sizes = (1,) * (len(shape) - len(constant.shape)) + constant.shape
        if self._shapes[node.outputs[0]] != shape or math.prod(sizes) != sizes[axis] or len(maker.outputs) > 1:
            return None
        values = np.broadcast_to(constant.values().reshape(-1), shape[axis])
        old = self._constants[bias].values() if bias else np.zeros(shape[axis], np.float32)
        if node.kind == "Add":
            bias = self._constant(f"{node.name}_bias", values.shape, lambda: old + values)
        else:
            stored = self._constants[weights]
            weights = self._constant(
                f"{node.name}_weights", stored.shape, lambda: _scaled(maker, stored.values(), values)
            )
            bias = bias and self._constant(f"{node.name}_bias", values.shape, lambda: old * values)
        return maker._replace(inputs=(maker.inputs[0], weights, bias), outputs=node.outputs)

    def _along_one_axis(self, node: Operation) -> Operation:
        """A LayerNormalization as a Norm, if it is over the last axis alone and its gain and bias are constant."""
        shape, given = self._shapes[node.inputs[0]], list(filter(None, node.inputs[1:]))
        alone = math.prod(shape[node.attributes.get("axis", -1) :]) == shape[-1] and not any(node.outputs[1:])
        if not alone or any(x not in self._constants or math.prod(self._shapes[x]) != shape[-1] for x in given):
            return node
        flat = [self._constant(f"{x}_flat", shape[-1:], self._constants[x].reshaped(shape[-1:]).values) for x in given]
        attributes = {"axis": len(shape) - 1, "epsilon": node.attributes.get("epsilon", _EPSILON)}
        return Operation("Norm", node.name, (node.inputs[0], *flat), node.outputs[:1], attributes)

    def _dense(self, node: Operation) -> Iterator[Operation]:
        given, (source, name, bias) = node.attributes, (*node.inputs, "")[:3]
        weights = self._constants[name]
        kernels = weights.shape[0 if given.get("transB") else 1]
        per_row = bias and (bias not in self._constants or math.prod(self._constants[bias].shape[:-1]) > 1)
        if given.get("transA") or per_row:
            yield node
            return
        if given.get("alpha", 1) != 1:
            name = self._constant(f"{name}_scaled", weights.shape, lambda: weights.values() * given["alpha"])
        if bias and (given.get("beta", 1) != 1 or self._constants[bias].shape != (kernels,)):
            old = self._constants[bias].values().reshape(-1)
            bias = self._constant(
                f"{bias}_scaled", (kernels,), lambda: np.broadcast_to(old * given.get("beta", 1), kernels)
            )
        if not given.get("transB"):
            # It keeps the name under which the model may give its scales.
            stored = self._constants[name]
            name = self._constant(f"{name}_tp", stored.shape[::-1], lambda: stored.values().T)
            self._constants[name] = self._constants[name]._replace(name=stored.name)
        yield Operation("Dense", node.name, (source, name, bias), node.outputs)

    def _affine(self, node: Operation, factor: NDArray[Any], offset: NDArray[Any]) -> Iterator[Operation]:
        """After a convolution, a Mul and an Add, which are then folded. Elsewhere, an op of its own."""
        source, shape, maker = node.inputs[0], self._shapes[node.inputs[0]], self._makers.get(node.inputs[0])
        foldable = (
            maker
            and maker.kind in WEIGHTED
            and self._readers[source] == 1
            and {*maker.inputs[1:]} - {""} <= self._constants.keys()
        )
        folds = foldable and ((maker and maker.kind != "Dense") or len(shape) == 2)
        if (epsilon := np.float32(node.attributes.get("epsilon", _EPSILON))) <= _HARMLESS_EPSILON:
            factor = factor / np.sqrt(1 + epsilon)
        gain = self._constant(f"{node.name}_gain", factor.shape, lambda: factor)
        bias = self._constant(f"{node.name}_offset", offset.shape, lambda: offset)
        if folds:
            scaled = self._tensor(f"{node.outputs[0]}_scaled", shape)
            yield Operation("Mul", f"{node.name}_scale", (source, gain), (scaled,))
            yield Operation("Add", node.name, (scaled, bias), node.outputs)
        else:
            yield Operation("ChannelAffine", node.name, (source, gain, bias), node.outputs, {"source": node})

    def _tensor(self, name: str, shape: Sizes) -> str:
        while name in self._shapes:
            name += "_"
        self._shapes[name] = shape
        return name

    def _constant(self, name: str, shape: Sizes, values: Callable[[], NDArray[Any]]) -> str:
        name = self._tensor(name, shape)
        self._constants[name] = Constant(name, shape, cache(lambda: np.asarray(values(), np.float32)))
        return name


def _scaled(node: Operation, weights: NDArray[Any], factors: NDArray[Any]) -> NDArray[Any]:
    """Each output channel's weights times its factor."""
    if node.kind != "ConvTranspose":
        return np.asarray(weights * factors.reshape(-1, *[1] * (weights.ndim - 1)))
    groups = node.attributes.get("group", 1)
    grouped = weights.reshape(groups, len(weights) // groups, weights.shape[1], -1)
    return np.asarray(grouped * factors.reshape(groups, 1, -1, 1)).reshape(weights.shape)
