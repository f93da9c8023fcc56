"""Small seeded graphs of every op that the generator compiles, with odd sizes, and a transformer block."""

import math

import numpy as np
import onnx

from tests.support.networks import Graph


def transformer_block(tokens=50, width=64, heads=4):
    """Pre-norm attention and a GELU feed-forward layer, spelt as PyTorch exports them."""
    graph = Graph(input=(1, tokens, width))

    def linear(x, inputs, outputs):
        product = graph.node("MatMul", x, graph.constant(graph.weights(outputs, inputs).T))
        return graph.node("Add", product, graph.constant(graph.random.normal(0, 0.1, outputs)))

    def split(x, order):
        return graph.node("Transpose", graph.reshape(linear(x, width, width), 1, tokens, heads, -1), perm=order)

    x = _layer_norm(graph, "input", -1, (width,))
    scores = graph.node("MatMul", split(x, [0, 2, 1, 3]), split(x, [0, 2, 3, 1]))
    odds = graph.node("Softmax", graph.node("Div", scores, graph.constant(math.sqrt(width / heads))), axis=-1)
    mixed = graph.node("Transpose", graph.node("MatMul", odds, split(x, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
    x = graph.node("Add", "input", linear(graph.reshape(mixed, 1, tokens, width), width, width))
    hidden = linear(_layer_norm(graph, x, -1, (width,)), width, 4 * width)
    gate = graph.node("Add", graph.node("Erf", graph.node("Div", hidden, graph.constant(2**0.5))), graph.constant(1))
    hidden = graph.node("Mul", graph.node("Mul", hidden, gate), graph.constant(0.5))
    return graph.finish(graph.node("Add", x, linear(hidden, 4 * width, width)))


def _layer_norm(graph, x, axis, sizes):
    centred = graph.node("Sub", x, graph.node("ReduceMean", x, axes=[axis]))
    variance = graph.node("ReduceMean", graph.node("Pow", centred, graph.constant(2)), axes=[axis])
    normal = graph.node("Div", centred, graph.node("Sqrt", graph.node("Add", variance, graph.constant(1e-5))))
    scaled = graph.node("Mul", normal, graph.constant(graph.random.uniform(0.5, 1.5, sizes)))
    return graph.node("Add", scaled, graph.constant(graph.random.normal(0, 0.1, sizes)))


def random_graph(seed):
    """One to five ops in a row, some of which also read an earlier result."""
    return _RandomGraph(seed).build()


class _RandomGraph:
    """Each op's method gives the new tensor, or None if the op does not suit `x`."""

    def __init__(self, seed):
        self.random = np.random.default_rng([seed, 2])
        sizes = [self.pick(1, 1, 1, 2), self.pick(1, 3, 5, 8, 16, 20, 32), *(self.pick(1, 4, 7, 12, 16) for _ in "hw")]
        self.graph = Graph(seed, input=tuple(sizes[: self.pick(2, 3, 4, 4, 4, 4)]))
        self.made = ["input"]

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def shape(self, x):
        if x == "input":
            return self.graph.inputs[x]
        (output,) = onnx.load_from_string(self.graph.finish(x)).graph.output
        return tuple(axis.dim_value for axis in output.type.tensor_type.shape.dim)

    def build(self):
        kinds = (
            self.conv, self.conv, self.transposed_conv, self.dense, self.matmul, self.pool, self.mean, self.activation,
            self.activation, self.binary, self.binary, self.concat, self.split, self.slice, self.reshape,
            self.transpose, self.resize, self.softmax, self.layer_norm, self.pad, self.batch_norm, self.on_host,
        )  # fmt: skip
        count = self.random.integers(1, 6)
        while len(self.made) <= count:
            if result := self.pick(*kinds)(self.made[-1], self.shape(self.made[-1])):
                self.made.append(result)
        return self.graph.finish(*dict.fromkeys([self.made[-1], self.pick(*self.made[1:], *self.made[-1:] * 8)]))

    def window(self, shape, most):
        axes = len(shape) - 2
        kernel = [int(self.random.integers(1, min(size + 1, most) + 1)) for size in shape[2:]]
        pads = [self.pick(0, k // 2) if k <= size else 1 for k, size in zip(kernel, shape[2:], strict=True)] * 2
        return {"kernel_shape": kernel, "pads": pads, "strides": [self.pick(1, 1, 2, 3) for _ in range(axes)]}

    def noise(self, *shape):
        return self.graph.constant(self.random.normal(0, 0.5, shape))

    def conv(self, x, shape):
        if len(shape) not in (3, 4):
            return None
        window, groups = self.window(shape, 5), self.pick(1, 1, shape[1], math.gcd(shape[1], 2))
        kernels = self.pick(shape[1], shape[1], groups * self.pick(1, 3, 8))
        weights = self.graph.constant(self.graph.weights(kernels, shape[1] // groups, *window["kernel_shape"]))
        return self.graph.node("Conv", x, weights, *[self.noise(kernels)] * self.pick(0, 1), group=groups, **window)

    def transposed_conv(self, x, shape):
        if len(shape) != 4 or math.prod(shape) > 8000:
            return None
        size, stride, groups = self.pick(2, 3, 4), self.pick(1, 2, 2, 3), self.pick(1, 1, shape[1])
        weights = self.graph.weights(1 if groups > 1 else self.pick(1, 6, 16), shape[1], size, size).swapaxes(0, 1)
        return self.graph.node(
            "ConvTranspose", x, self.graph.constant(weights), group=groups, strides=[stride] * 2,
            pads=[self.pick(0, (size - 1) // 2)] * 4, output_padding=[self.pick(0, stride - 1)] * 2,
        )  # fmt: skip

    def dense(self, x, shape):
        kernels = self.pick(1, 10, 32)
        if self.pick(True, False):
            return self.graph.node("MatMul", x, self.graph.constant(self.graph.weights(kernels, shape[-1]).T))
        weights = self.graph.constant(self.graph.weights(kernels, math.prod(shape[1:])))
        return self.graph.node("Gemm", self.graph.node("Flatten", x), weights, self.noise(kernels), transB=1)

    def matmul(self, x, shape):
        if len(shape) < 2 or shape[-2] > 64:
            return None
        order = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
        other = self.graph.node("Mul", x, self.graph.constant(1 / shape[-1]))
        return self.graph.node("MatMul", x, self.graph.node("Transpose", other, perm=order))

    def pool(self, x, shape):
        if len(shape) not in (3, 4):
            return None
        window = self.window(shape, self.pick(3, 9))
        if self.pick(True, False):
            return self.graph.node("AveragePool", x, count_include_pad=self.pick(0, 1), **window)
        spread = all(2 * k - 1 <= size for k, size in zip(window["kernel_shape"], shape[2:], strict=True))
        return self.graph.node("MaxPool", x, dilations=[self.pick(1, 1 + spread)] * (len(shape) - 2), **window)

    def mean(self, x, shape):
        if len(shape) in (3, 4):
            return self.graph.node(self.pick("GlobalAveragePool", "GlobalMaxPool"), x)
        return self.graph.node("ReduceMean", x, axes=[-1])

    def activation(self, x, shape):
        kind, graph = self.pick("one", "one", "clip", "slopes", "swish"), self.graph
        if kind == "clip":
            return graph.node("Clip", x, graph.constant(self.pick(0, -1, 0.25)), graph.constant(self.pick(1, 6)))
        if kind == "slopes" and len(shape) > 1:
            return graph.node("PRelu", x, self.noise(shape[1], *[1] * (len(shape) - 2)))
        names = "Relu", "Relu", "LeakyRelu", "Sigmoid", "Tanh", "HardSigmoid", "Elu", "Softplus", "Abs"
        return graph.swish(x) if kind == "swish" else graph.node(self.pick(*names), x)

    def binary(self, x, shape):
        narrower = [self.pick(size, 1) for size in shape]
        other = self.pick("constant", "earlier", "earlier", "part")
        if other == "constant":
            other = self.noise(*narrower[self.pick(0, 1, len(shape)) :])
        elif other == "earlier":
            other = self.pick(*(name for name in self.made if self.shape(name) == shape))
        else:
            other = self.graph.node("Slice", x, self.graph.integers(*[0] * len(shape)), self.graph.integers(*narrower))
        kind = self.pick("Add", "Add", "Mul", "Sub")
        return self.graph.node(
            kind, *((x, other) if kind == "Sub" and other == x else self.pick((x, other), (other, x)))
        )

    def concat(self, x, shape):
        axis = int(self.random.integers(len(shape)))
        other = self.pick(x, self.graph.node("Relu", x), self.noise(*shape[:axis], 3, *shape[axis + 1 :]))
        return self.graph.node("Concat", *self.pick((x, other), (other, x)), axis=axis)

    def split(self, x, shape):
        axis = int(self.random.integers(len(shape)))
        if shape[axis] < 2:
            return None
        first = self.pick(shape[axis] // 2, 1)
        sizes = self.graph.integers(first, shape[axis] - first)
        return self.pick(*self.graph.node("Split", x, sizes, axis=axis, outputs=2))

    def slice(self, x, shape):
        axis = int(self.random.integers(len(shape)))
        return self.graph.slice(x, axis, int(self.random.integers(shape[axis])), shape[axis], self.pick(1, 1, 2))

    def reshape(self, x, shape):
        left, sizes = math.prod(shape), []
        for _ in range(self.pick(1, 2, 3, 3, 4)):
            sizes.append(self.pick(*(n for n in (*range(1, 17), *shape) if left % n == 0)))
            left //= sizes[-1]
        return self.graph.reshape(x, *self.pick((*sizes, left), (1, -1, shape[-1]), (shape[0], -1)))

    def transpose(self, x, shape):
        return self.graph.node("Transpose", x, perm=self.random.permutation(len(shape)).tolist())

    def resize(self, x, shape):
        small = len(shape) == 4 and math.prod(shape) < 8000
        return self.graph.resize(x, self.pick(2, 2, 3, 4), self.pick("nearest", "linear")) if small else None

    def softmax(self, x, shape):
        return self.graph.node("Softmax", x, axis=int(self.random.integers(len(shape))))

    def layer_norm(self, x, shape):
        """Only of the input: the norm of a nearly constant vector magnifies any rounding."""
        axis = self.pick(len(shape) - 1, 1)
        if x != "input" or shape[axis] < 4:
            return None
        return _layer_norm(self.graph, x, axis, (shape[axis], *[1] * (len(shape) - 1 - axis)))

    def pad(self, x, shape):
        amounts = [self.pick(0, 1, 2) * (axis % len(shape) >= self.pick(1, 2, 2)) for axis in range(2 * len(shape))]
        return self.graph.node("Pad", x, self.graph.integers(*amounts))

    def batch_norm(self, x, shape):
        if len(shape) < 2:
            return None
        variance = self.graph.constant(self.random.uniform(0.2, 1, shape[1]))
        return self.graph.node("BatchNormalization", x, *(self.noise(shape[1]) for _ in range(3)), variance)

    def on_host(self, x, shape):
        return self.graph.node("Sin", x)
