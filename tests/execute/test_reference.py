import numpy as np
import pytest

from rkdiff.errors import RkdiffError
from rkdiff.execute.reference import reference
from rkdiff.trace import Tensor
from rkdiff.workload import operands
from rkdiff.workload.shape import Shape


@pytest.mark.parametrize(
    "name",
    ["b2_c6_h9_w11_oc4_k3x2_g2_s2_psame_bias_relu", "b1_c5_h12_w7_oc5_k3x3_g5_p2x1_d2", "b1_c64_h70_w70_oc3_k3x3"],
)
def test_the_reference_agrees_with_onnxruntime(name):
    pytest.importorskip("onnxruntime")
    from tests.support.networks import Graph, cpu_session

    shape = Shape.parse(name)
    graph = Graph(input=shape.input_shape)
    constants = [
        array for array in (operands.seeded_weights(shape, 3), operands.seeded_bias(shape, 3)) if array is not None
    ]
    result = graph.node(
        "Conv", "input", *map(graph.constant, constants),
        group=shape.groups, pads=shape.pads, strides=[shape.stride] * 2, dilations=[shape.dilation] * 2,
    )  # fmt: skip
    model = graph.finish(graph.node("Relu", result) if shape.relu else result)
    (expected,) = cpu_session(model).run(None, {"input": operands.seeded_input(shape, 3)})
    np.testing.assert_allclose(reference(shape, 3), expected, atol=1e-5)


def test_a_given_input_is_rounded_to_fp16():
    shape = Shape(1, 1, 1, 1)
    weight = operands.seeded_weights(shape).item()
    assert reference(shape, input=np.full((1, 1, 1, 1), 2049.0)).item() == 2048 * weight


def test_a_given_input_is_quantised_as_its_tensor_says():
    shape = Shape(1, 1, 2, 1, int8=True)
    tensor = Tensor("input", "input", "int8", shape.input_shape, scales=(0.5,), zero_points=(27,))
    result = reference(shape, input=np.reshape([1.2, 1000], shape.input_shape), input_tensor=tensor)
    np.testing.assert_allclose(result.ravel() / operands.seeded_weights(shape).item(), [1, 50], rtol=1e-3)


def test_weights_are_quantised_as_their_tensor_says():
    shape = Shape(1, 1, 1, 8, int8=True)
    coarse = Tensor("weights", "weights", "int8", shape.weight_shape, scales=(0.25,), zero_points=(3,))
    exact = Tensor("input", "input", "int8", shape.input_shape, scales=(1.0,), zero_points=(0,))
    result = reference(shape, 0, np.ones(shape.input_shape), exact, coarse)
    assert result.ravel().tolist() == (np.rint(operands.seeded_weights(shape).ravel() * 4) / 4).tolist()


def test_an_input_of_another_shape_is_refused():
    with pytest.raises(RkdiffError, match="takes an input of"):
        reference(Shape(1, 1, 1, 1), input=np.zeros(2))
