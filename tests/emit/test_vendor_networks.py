"""Models from ONNX, held word for word to the vendor's compiler."""

import numpy as np
import pytest

from rkdiff.capture.vendor.compile import compile_model
from rkdiff.emit.generate import generate_model
from rkdiff.layout.quantise import scales_of
from tests.support import networks
from tests.support.emitting import feature_bytes, match
from tests.support.networks import Graph
from tests.support.random_networks import random_network


def noise(graph, *shape):
    return graph.constant(graph.random.normal(0, 0.3, shape))


def pooled(graph, x):
    return graph.node("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4)


def transposed(graph, x, size, stride, padding):
    weights = noise(graph, 16, 24, size, size)
    return graph.node("ConvTranspose", x, weights, noise(graph, 24), strides=[stride] * 2, pads=[padding] * 4)


def with_a_dead_channel(graph, x):
    weights, bias = graph.weights(16, 1, 3, 3), np.zeros(16)
    weights[2] = -np.abs(weights[2])
    x = graph.relu6(graph.conv(graph.relu6(graph.conv(x, 16, 16)), 16, 16, 3, groups=16, learned=(weights, bias)))
    return graph.conv(x, 16, 8)


def in_the_vendors_order(graph, x):
    first, second = graph.node("Relu", graph.conv(x, 16, 8)), graph.conv(graph.resize(x, 2), 16, 8, 3, 2)
    return graph.node("Concat", second, first, graph.conv(x, 16, 12, 3), pooled(graph, x), axis=1)


def normed(graph, x):
    return graph.node("BatchNormalization", x, *(noise(graph, 16) for _ in range(3)), graph.constant(np.ones(16)))


PATTERNS = {
    "order": in_the_vendors_order,
    "dead channel": with_a_dead_channel,
    "transposed": lambda g, x: g.node("Relu", transposed(g, x, 4, 2, 1)),
    "transposed with a stride of 1": lambda g, x: transposed(g, x, 3, 1, 1),
    "activation, then addition": lambda g, x: g.node("Add", g.node("LeakyRelu", g.conv(x, 16, 16)), pooled(g, x)),
    "product, then ReLU": lambda g, x: g.node("Relu", g.node("Mul", g.conv(x, 16, 16), pooled(g, x))),
    "own input added": lambda g, x: g.node("Add", x, g.conv(x, 16, 16, 3)),
    "slopes": lambda g, x: g.node("PRelu", g.conv(x, 16, 16), noise(g, 16, 1, 1)),
    "floor": lambda g, x: g.node("Clip", pooled(g, x), g.constant(-1), g.constant(1)),
    "constants": lambda g, x: g.node("Add", pooled(g, g.node("Mul", pooled(g, x), noise(g, 16, 1, 1))), noise(g)),
    "batch norms": lambda g, x: normed(g, pooled(g, normed(g, g.conv(x, 16, 16)))),
    "slices": lambda g, x: g.slice(pooled(g, g.slice(pooled(g, x), 1, 3, 9)), 3, 2, 9),
    "enlarged from padded planes": lambda g, x: g.resize(g.conv(x, 16, 16, 3, 4), 2),
    "rows joined": lambda g, x: g.node("Concat", x, g.node("Tanh", x), axis=2),
}


def assert_equal_to_the_vendor(model, int8):
    """An int8 bias can be one unit off, because a `.rknn` keeps its scales with fewer digits than the compiler used."""
    theirs = compile_model(model, [list(networks.noise_for(model).values())] if int8 else ())
    for cores in 1, 2, 3:
        ours = generate_model(model, cores=cores, scales=scales_of(theirs) if int8 else None)
        found = match(ours, theirs.schedule(cores))
        assert found.words and (found.constants or int8), f"{cores} cores: {found}"
    return ours, theirs


@pytest.mark.parametrize("int8", [False, True])
@pytest.mark.parametrize("name", PATTERNS)
def test_each_rule(vendor, name, int8):
    graph = Graph(input=(1, 16, 12, 12))
    assert_equal_to_the_vendor(graph.finish(PATTERNS[name](graph, graph.swish(graph.conv("input", 16, 16, 3)))), int8)


@pytest.mark.parametrize("seed", [4, 9, 14, 17, 20, 24, 33, 37])
def test_random_networks(vendor, seed):
    assert_equal_to_the_vendor(random_network(seed), int8=seed % 2 == 0)


def test_a_small_resnet(vendor):
    assert_equal_to_the_vendor(networks.resnet18(small=True), int8=False)


def test_a_small_mobilenet_also_needs_little_more_memory(vendor):
    ours, theirs = assert_equal_to_the_vendor(networks.mobilenet_v2(small=True), int8=False)
    assert feature_bytes(ours) <= 1.1 * feature_bytes(theirs)


def test_the_comparison_sees_a_changed_weight_and_a_changed_task():
    def built(gain=1.0, size=3):
        graph = Graph(input=(1, 16, 12, 12))
        return generate_model(graph.finish(graph.conv(pooled(graph, "input"), 16, 16, size, gain=gain)))

    assert match(built(), built()) == (True, True, 2, 2)
    assert match(built(), built(gain=2)) == (True, False, 2, 2)
    assert match(built(), built(size=1)) == (False, False, 1, 2)
