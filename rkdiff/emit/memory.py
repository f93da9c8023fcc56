"""The buffers, tensors and ops that go with a graph's tasks."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

import numpy as np

from rkdiff.emit.hardware import ADDRESSABLE_BYTES, BUFFER_ALIGNMENT, BeyondHardwareError
from rkdiff.emit.operations import Convolution, Feature, Node, RowClearing, Work
from rkdiff.emit.tiling import stored_group
from rkdiff.layout.weights import native_shape, pack_weights
from rkdiff.trace import Buffer, Op, Tensor
from rkdiff.util import limits
from rkdiff.util.integers import round_up

_ARENA = "internal"
_Memory = tuple[Buffer, Tensor]


def describe(nodes: Sequence[Node], with_data: bool) -> tuple[list[Buffer], list[Tensor]]:
    """Constants, then feature maps. Maps share no memory, so each can still be read after a run."""
    works = [work for node in nodes for work in node.work]
    pairs: list[_Memory] = []
    for work in works:
        if isinstance(work, Convolution):
            pairs += _weights_and_bias(work, with_data)
        elif isinstance(work, RowClearing):
            pairs += _mask_and_fill(work)
    end = 0
    for feature, planes in _planes_by_feature(works).items():
        size = feature.size(planes)
        limits.check(size, limits.TENSOR_BYTES, f"the size in bytes of {feature.name!r}")
        if feature.starts_as_zeros:
            zeros = np.full(size, feature.quantisation.zero_point, np.int8).tobytes() if feature.quantisation else b""
            buffer = Buffer(feature.name, feature.role, size, zeros)
        else:
            buffer = Buffer(feature.name, feature.role, size, arena=_ARENA, arena_offset=end)
            end += round_up(size, BUFFER_ALIGNMENT)
        pairs.append((buffer, _tensor(feature, planes)))
    if end > ADDRESSABLE_BYTES:
        raise BeyondHardwareError(f"its feature maps take {end:,} bytes, and the NPU addresses {ADDRESSABLE_BYTES:,}")
    return [buffer for buffer, _ in pairs], [tensor for _, tensor in pairs]


def op_of(node: Node) -> Op:
    if node.type == "InputOperator":
        return Op(node.name, node.type, "npu" if node.work else "cpu", outputs=("input",))
    if node.type == "OutputOperator":
        return Op(node.name, node.type, "cpu", inputs=("output",))
    inputs = [work.input.name for work in node.work]
    outputs = [work.output.name for work in node.work if work.output.name not in inputs]
    attributes: dict[str, object] = {"axis": 1} if node.type in ("Split", "Concat") else {}
    if isinstance(conv := node.work[0], Convolution):
        shape = conv.shape
        inputs += [operand.name for operand in (conv.weights, conv.bias, conv.addend) if operand]
        attributes = {
            "dilations": [shape.dilation] * 2, "group": shape.groups, "kernel_shape": shape.weight_shape[2:],
            "pads": shape.pads, "strides": [shape.stride] * 2,
        }  # fmt: skip
    texts = {name: json.dumps(value) for name, value in attributes.items()}
    return Op(node.name, node.type, "npu", tuple(dict.fromkeys(inputs)), tuple(dict.fromkeys(outputs)), texts)


def _planes_by_feature(works: list[Work]) -> dict[Feature, int]:
    """The planes to make room for in each image: convolutions write, and read addends, in whole kernel groups."""
    planes = {feature: feature.planes for work in works for feature in (work.input, work.output)}
    for conv in works:
        if isinstance(conv, Convolution):
            stored = stored_group(conv)
            channels = round_up(conv.shape.out_channels, stored) - stored + conv.kernel_group
            for feature in filter(None, (conv.output, conv.addend)):
                planes[feature] = max(planes[feature], channels // feature.atom_channels)
    return planes


def _tensor(feature: Feature, planes: int) -> Tensor:
    batch, channels, height, width = feature.shape
    planes = planes if feature.role == "output" else feature.planes
    stored = feature.quantisation and feature.quantisation.stored
    return Tensor(
        feature.name, feature.role, feature.dtype, feature.shape, feature.name,
        layout="packed" if feature.packed else "planar",
        native_shape=(batch, planes, height, width, channels if feature.packed else feature.atom_channels),
        row_pitch=feature.row_pitch if feature.packed else 0,
        plane_stride=0 if feature.packed else feature.plane_stride,
        scales=(stored.scale,) if stored else (), zero_points=(stored.zero_point,) if stored else (),
    )  # fmt: skip


def _weights_and_bias(conv: Convolution, with_data: bool) -> Iterator[_Memory]:
    kernels, name, size = conv.shape.out_channels, conv.weights.name, conv.weight_bytes(conv.shape.out_channels)
    limits.check(size, limits.TENSOR_BYTES, f"the size in bytes of {name!r}")
    shape = (1, kernels, *conv.shape.weight_shape[2:]) if conv.depthwise else conv.shape.weight_shape
    native = native_shape(shape, conv.element_bytes, conv.depthwise, stored_group(conv))
    channels = round_up(kernels, stored_group(conv)) - stored_group(conv) + conv.kernel_group
    weights, bias = _data(conv, channels) if with_data else (None, None)
    yield (
        Buffer(name, "weights", size, weights),
        Tensor(name, "weights", conv.input.dtype, shape, name, layout="kernels", native_shape=native),
    )
    if conv.bias:
        name, size, dtype = (
            conv.bias.name,
            channels * conv.bias_bytes,
            "int32" if conv.input.quantisation else "float32",
        )
        yield (
            Buffer(name, "bias", size, bias),
            Tensor(name, "bias", dtype, (kernels,), name, layout="plain", native_shape=(size // 4,)),
        )


def _data(conv: Convolution, channels: int) -> tuple[bytes, bytes | None]:
    """Packed weights, and the bias for that many channels."""
    kernels, real, group = conv.shape.out_channels, conv.weights.values(), stored_group(conv)
    bias = conv.bias.values() if conv.bias else None
    scales = conv.kernel_scales
    if bias is None or scales is None or conv.input.quantisation is None:
        padded = None if bias is None else np.pad(bias, (0, channels - kernels)).tobytes()
        return pack_weights(real.astype(np.float16), conv.depthwise, group), padded
    weights = scales.quantise(real)
    biases = scales.biases(weights, bias, conv.input.quantisation)
    table = scales.table(biases, channels) if scales.differ else np.pad(biases, (0, channels - kernels)).tobytes()
    return pack_weights(weights, conv.depthwise, group, scales.zero_points), table


def _mask_and_fill(clearing: RowClearing) -> Iterator[_Memory]:
    _, channels, _, width = clearing.input.shape
    kept = np.arange(clearing.elements) < width % clearing.input.atom_channels * channels
    for name, values in ((clearing.mask, kept.astype("<i2")), (clearing.fill, np.zeros(clearing.elements, "<i4"))):
        tensor = Tensor(
            name, "constant", values.dtype.name, values.shape, name, layout="plain", native_shape=values.shape
        )
        yield Buffer(name, "constant", values.nbytes, values.tobytes()), tensor
