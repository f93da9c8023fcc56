"""Joins an op with the addition and the activation after it, where one task can do them all, and orders the ops.

The order is the vendor's. It starts depth first, and each rewritten op moves to the end with all that depends on it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from rkdiff.emit.activation import Joining
from rkdiff.emit.passes.simplify import WEIGHTED
from rkdiff.workload.model import Operation, Workload

_Rule = Callable[[Workload, Operation, Mapping[str, Operation]], Operation | None]
"""From a node, and the one reader of each tensor that has only one, to what replaces the node and some readers."""
_MOVED_UP = ("GlobalAveragePool",)
"""These start out right behind the op that makes their input."""


def fuse(workload: Workload) -> Workload:
    """A fused op has the attributes `addend`, `joining` and `activation`, and in `parts` the ops that it stands for."""
    nodes = _depth_first(workload.operations)
    for rule in _with_activation, _with_addend, _pointwise_with_relu, _resize:
        nodes = _rewritten(workload, nodes, rule)
    return replace(workload, operations=tuple(nodes))


def _operands(node: Operation) -> set[str]:
    return {*node.inputs, node.attributes.get("addend", "")} - {""}


def _depth_first(nodes: Sequence[Operation]) -> list[Operation]:
    """Each node is followed by those of its readers that wait for nothing else."""
    made = {name for node in nodes for name in node.outputs}
    waiting = [_operands(node) & made for node in nodes]
    readers: defaultdict[str, list[int]] = defaultdict(list)
    for number, names in enumerate(waiting):
        for name in names:
            readers[name].append(number)

    def last_first(numbers: list[int]) -> list[int]:
        return sorted(numbers, key=lambda number: number if nodes[number].kind in _MOVED_UP else -number - 1)

    ordered, stack = [], last_first([number for number, names in enumerate(waiting) if not names])
    while stack:
        ordered.append(node := nodes[stack.pop()])
        following = {number for name in node.outputs for number in readers[name]}
        for number in following:
            waiting[number].difference_update(node.outputs)
        stack += last_first([number for number in following if not waiting[number]])
    return ordered


def _rewritten(workload: Workload, nodes: list[Operation], rule: _Rule) -> list[Operation]:
    readers: defaultdict[str, list[Operation]] = defaultdict(list)
    for node in nodes:
        for name in (*node.inputs, node.attributes.get("addend", "")):
            readers[name].append(node)
    only = {name: found[0] for name, found in readers.items() if len(found) == 1 and name not in workload.outputs}
    done: list[Operation] = []
    left, replaced = nodes[::-1], set()
    while left:
        node = left.pop()
        new = None if node.outputs[0] in replaced else rule(workload, node, only)
        if new is None:
            done.append(node)
            continue
        parts = {part.outputs[0] for part in new.attributes.get("parts", [node])}
        replaced |= parts
        only = {name: reader for name, reader in only.items() if reader.outputs[0] not in parts}
        staying, moving, moved = [], [new], set(new.outputs)
        for other in reversed(left):
            if other.outputs[0] in parts:
                continue
            if moved.isdisjoint(other.inputs) and other.attributes.get("addend") not in moved:
                staying.append(other)
            else:
                moving.append(other)
                moved.update(other.outputs)
        left = (staying + moving)[::-1]
    return done


def _with_activation(workload: Workload, node: Operation, only: Mapping[str, Operation]) -> Operation | None:
    after = only.get(node.outputs[0])
    if node.kind not in WEIGHTED or after is None or after.kind != "Activation":
        return None
    activation = after.attributes["activation"]
    return None if activation.slope_buffer and node.kind == "Dense" else _joined(node, after, activation=activation)


def _with_addend(workload: Workload, node: Operation, only: Mapping[str, Operation]) -> Operation | None:
    """A depthwise or transposed op takes none. Nor does one whose activation needs the EW stage or has a ceiling."""
    after, activation = only.get(node.outputs[0]), node.attributes.get("activation")
    if node.kind not in ("Conv", "Dense") or after is None or after.kind not in ("Add", "Mul"):
        return None
    if node.attributes.get("group", 1) > 1 or (activation and not (activation.is_relu or activation.slopes)):
        return None
    (addend,) = (name for name in after.inputs if name != node.outputs[0])
    if addend in workload.constants or len({workload.shapes[name] for name in after.inputs}) > 1:
        return None
    joined = _joined(node, after, addend=addend, joining=Joining(after.kind, activates_first=bool(activation)))
    return joined if activation else _with_relu(joined, only) or joined


def _pointwise_with_relu(workload: Workload, node: Operation, only: Mapping[str, Operation]) -> Operation | None:
    return _with_relu(node, only) if node.kind in ("Add", "Mul", "ChannelAffine") else None


def _resize(workload: Workload, node: Operation, only: Mapping[str, Operation]) -> Operation | None:
    return node if node.kind == "Resize" else None


def _with_relu(node: Operation, only: Mapping[str, Operation]) -> Operation | None:
    after = only.get(node.outputs[0])
    if after is None or after.kind != "Activation" or not after.attributes["activation"].is_relu:
        return None
    return _joined(node, after, activation=after.attributes["activation"])


def _joined(node: Operation, after: Operation, **added: object) -> Operation:
    parts = [*node.attributes.get("parts", [node]), after]
    attributes = {**node.attributes, **added, "parts": parts, "unfused": parts[0].outputs[0]}
    return node._replace(outputs=after.outputs, attributes=attributes)
