"""Models of a node or two, with any types and opset, for the tests of `layers`."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def one_node(kind, *operands, opset=19, outputs=("y",), **attributes):
    """A shape stands for a float input, a type with a shape for another input, and an array for a constant."""
    names = ["" if operand is None else f"x{index or ''}" for index, operand in enumerate(operands)]
    inputs, constants = [], []
    for name, operand in zip(names, operands, strict=True):
        if isinstance(operand, tuple):
            dtype, shape = operand if isinstance(operand[0], type) else (np.float32, operand)
            inputs.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape))
        elif operand is not None:
            constants.append(numpy_helper.from_array(np.asarray(operand), name))
    node = helper.make_node(kind, names, outputs, "node", **attributes)
    graph = helper.make_graph([node], "graph", inputs, map(helper.make_empty_tensor_value_info, outputs), constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)
    return onnx.shape_inference.infer_shapes(model, strict_mode=True).SerializeToString()


def floats(*values):
    return np.array(values, np.float32)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def gelu(graph, x):
    curve = graph.node("Add", graph.node("Erf", graph.node("Div", x, graph.constant(2**0.5))), graph.constant(1))
    return graph.node("Mul", graph.node("Mul", x, curve), graph.constant(0.5))


def norm(graph, x, axis=-1):
    """A layer normalisation in the form in which exporters write it before opset 17."""
    centred = graph.node("Sub", x, graph.node("ReduceMean", x, axes=[axis]))
    variance = graph.node("ReduceMean", graph.node("Pow", centred, graph.constant(2)), axes=[axis])
    return graph.node("Div", centred, graph.node("Sqrt", graph.node("Add", variance, graph.constant(1e-5))))


def dense(graph, x, size, new_size, gain=1.0):
    return graph.node("MatMul", x, graph.constant(graph.weights(new_size, size, gain=gain).T))


def transformer_block(graph, x, tokens, heads=2, depth=16, mask=None, gain=1.0):
    size, normed = heads * depth, norm(graph, x)

    def head(*order):
        projected = graph.reshape(dense(graph, normed, size, size, gain), 1, tokens, heads, depth)
        return graph.node("Transpose", projected, perm=order)

    scores = graph.node("Div", graph.node("MatMul", head(0, 2, 1, 3), head(0, 2, 3, 1)), graph.constant(depth**0.5))
    odds = graph.node("Softmax", graph.node("Add", scores, mask) if mask else scores, axis=3)
    mixed = graph.node("Transpose", graph.node("MatMul", odds, head(0, 2, 1, 3)), perm=[0, 2, 1, 3])
    x = graph.node("Add", x, dense(graph, graph.reshape(mixed, 1, tokens, size), size, size))
    return graph.node("Add", x, dense(graph, gelu(graph, dense(graph, norm(graph, x), size, 2 * size)), 2 * size, size))
