"""The CPU ops that need no onnxruntime give its results."""

import json

import numpy as np
import pytest

from rkdiff.execute import host
from rkdiff.execute.numpy_ops import _BINARY, _UNARY, evaluate_with_numpy
from rkdiff.trace import Op

X, Y = np.random.default_rng(0).uniform(0.1, 3, (2, 2, 3, 3)).astype(np.float32)


def op(kind, **attributes):
    return Op("op", kind, "cpu", (), ("y",), {name: json.dumps(value) for name, value in attributes.items()})


@pytest.mark.parametrize(
    ("operation", "operands"),
    [
        *((op(kind), [X]) for kind in _UNARY),
        *((op(kind), [X, Y]) for kind in _BINARY),
        (op("Div"), [[7, -7], [2, 2]]),
        (op("ReduceMax", axes=[0, 2], keepdims=0), [X]),
        (op("ReduceMin"), [X]),
        (op("ReduceMean"), [X, [-1]]),
        (op("ReduceSum", keepdims=0), [X, [1]]),
        (op("Concat", axis=1), [X, Y, X]),
        (op("Gather", axis=2), [X, [[2, -3]]]),
        (op("Slice"), [X, [1, 0], [2**62, -1]]),
        (op("Slice"), [X, [-1], [-99], [2], [-2]]),
        (op("Softmax"), [X]),
        (op("exSoftmax13", axis=1), [X * 100]),
        (op("Transpose", perm=[1, 2, 0]), [X]),
    ],
)
def test_the_result_is_onnxruntimes(operation, operands):
    pytest.importorskip("onnxruntime")
    operands = [np.array(operand) for operand in operands]
    (ours,), (theirs,) = evaluate_with_numpy(operation, operands), host._with_onnxruntime(operation, operands)
    assert ours.shape == theirs.shape
    np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("operation", "operands"),
    [(op("Resize"), [X]), (op("Max"), [X, Y, X]), (op("ReduceSum", noop_with_empty_axes=1), [X])],
)
def test_what_is_not_provided_for_is_declined(operation, operands):
    assert evaluate_with_numpy(operation, operands) is None
