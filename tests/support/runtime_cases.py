"""The shapes and networks on which rkdiff's load step is compared with the vendor's runtime."""

import random
from dataclasses import replace

import numpy as np
import onnx

from rkdiff.capture.vendor.compile import Target, build_model, build_shape
from rkdiff.workload.random_shapes import log_uniform
from rkdiff.workload.shape import Shape
from tests.support.networks import Graph, mobilenet_v2, resnet18, yolo_head

MOST_MULTIPLY_ADDS = 10**8


def shapes(count, seed):
    """Three in ten have a packed input, most of those of odd width. Every second one is int8."""
    dice = random.Random(seed)
    packed = []
    for _ in range(count * 3 // 10):
        height, width = dice.randint(7, 230), dice.randint(7, 230) | (dice.random() < 0.7)
        size, stride = dice.choice([1, 3, 3, 5, 7]), dice.choice([1, 1, 2])
        shape = Shape(dice.choice([1, 3, 3, 4]), height, width, dice.randint(1, 48), size, size, stride=stride)
        shape = replace(shape, batch=dice.choice([1] * 7 + [2]), bias=dice.random() < 0.5)
        packed.append(shape.with_same_padding() if dice.random() < 0.5 else shape)
    others = [shape for shape in log_uniform(2 * count, seed) if shape.multiply_adds < MOST_MULTIPLY_ADDS]
    return [replace(shape, int8=bool(index % 2)) for index, shape in enumerate([*packed, *others][:count])]


def tables():
    graph = Graph(input=(1, 3, 33, 45))
    x = graph.swish(graph.conv("input", 3, 32, 3))
    x = graph.node("Tanh", graph.conv(x, 32, 32, 3))
    x = graph.conv(graph.conv(graph.node("Sigmoid", x), 32, 64, 3, 2), 64, 16)
    return graph.finish(x)


def pooling():
    graph = Graph(input=(1, 16, 40, 40))
    x = graph.node("MaxPool", graph.conv("input", 16, 64, 3), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = graph.node("AveragePool", graph.conv(x, 64, 64, 3), kernel_shape=[2, 2], strides=[2, 2])
    return graph.finish(graph.node("GlobalAveragePool", graph.conv(x, 64, 32)))


def cpu_ops():
    graph = Graph(input=(1, 16, 24, 24))
    x = graph.node("Sin", graph.conv(graph.conv("input", 16, 32, 3), 32, 32, 3))
    x = graph.resize(graph.swish(graph.conv(x, 32, 32, 3)), 1.5, "linear")
    return graph.finish(graph.conv(x, 32, 8, 3))


def gated():
    graph = Graph(input=(1, 4, 30, 27))
    x = graph.node("Relu", graph.conv("input", 4, 48, 3))
    gate = graph.node("Sigmoid", graph.conv(graph.node("GlobalAveragePool", x), 48, 48))
    y = graph.node("Add", graph.conv(graph.node("Mul", x, gate), 48, 48, 3), x)
    return graph.finish(graph.node("Softmax", graph.classifier(y, 48, 10)))


def two_inputs():
    graph = Graph(left=(1, 3, 21, 21), right=(1, 1, 21, 21))
    both = graph.node("Concat", graph.conv("left", 3, 16, 3), graph.conv("right", 1, 16, 5), axis=1)
    x = graph.resize(graph.node("LeakyRelu", graph.conv(both, 32, 32, 3)), 2)
    return graph.finish(graph.node("Transpose", x, perm=[0, 2, 3, 1]), graph.node("Sigmoid", both))


NETWORKS = {
    "resnet": (lambda: resnet18(small=True), False),
    "mobilenet int8": (lambda: mobilenet_v2(small=True), True),
    "yolo head": (lambda: yolo_head(small=True), False),
    "tables": (tables, False),
    "tables int8": (tables, True),
    "pooling": (pooling, False),
    "cpu ops": (cpu_ops, False),
    "cpu ops int8": (cpu_ops, True),
    "gated": (gated, False),
    "two inputs": (two_inputs, False),
}
"""How to make each, and whether it is built in int8."""


def built(name, chip="rk3588"):
    """The `.rknn` of a network above, or of a shape."""
    if name not in NETWORKS:
        return build_shape(Shape.parse(name), target=Target(chip)).rknn
    make, int8 = NETWORKS[name]
    return built_model(make(), int8, chip)


def built_model(model, int8=False, chip="rk3588"):
    sizes = [
        [size.dim_value for size in end.type.tensor_type.shape.dim] for end in onnx.load_from_string(model).graph.input
    ]
    sample = [np.random.default_rng(0).normal(size=size).astype(np.float32) for size in sizes]
    return build_model(model, [sample] if int8 else [], Target(chip)).rknn
