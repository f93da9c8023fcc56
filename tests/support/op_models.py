"""One small ONNX model for each op that the vendor's compiler lowers, by name."""

from tests.support.networks import Graph

MAP = (1, 24, 10, 12)


def model(make, *shapes):
    """`make` takes the graph and its inputs, and gives the output or a list of them."""

    def build():
        graph = Graph(**{f"input{index or ''}": shape for index, shape in enumerate(shapes or [MAP])})
        results = make(graph, *graph.inputs)
        return graph.finish(*([results] if isinstance(results, str) else results))

    return build


def node(kind, *shapes, **attributes):
    return model(lambda graph, *inputs: graph.node(kind, *inputs, **attributes), *shapes)


def with_constant(kind, shape):
    return model(lambda graph, x: graph.node(kind, x, graph.constant(graph.random.uniform(0.5, 2, shape))))


def after_conv(make):
    return model(lambda graph, x: make(graph, graph.conv(x, 24, 24, 3)))


def transpose(shape, *order):
    return node("Transpose", shape, perm=order)


def reshape(shape, *new):
    return model(lambda graph, x: graph.reshape(x, *new), shape)


def split(axis, *sizes):
    return model(lambda graph, x: graph.node("Split", x, graph.integers(*sizes), axis=axis, outputs=len(sizes)))


def gemm(rows, depth, columns):
    def make(graph, x):
        operands = graph.weights(columns, depth), graph.random.normal(0, 0.1, columns)
        return graph.node("Gemm", x, *map(graph.constant, operands), transB=1)

    return model(make, (rows, depth))


def deconv(size, stride, pad):
    def make(graph, x):
        weights = graph.constant(graph.weights(24, 16, size, size))
        return graph.node("ConvTranspose", x, weights, strides=[stride] * 2, pads=[pad] * 4)

    return model(make)


def batch_norm(graph, x):
    return graph.node("BatchNormalization", x, *(graph.constant(graph.random.uniform(0.5, 2, 24)) for _ in range(4)))


OPS = {
    "add": node("Add", MAP, MAP),
    "sub": node("Sub", MAP, MAP),
    "mul": node("Mul", MAP, MAP),
    "max": node("Max", MAP, MAP),
    "add odd map": node("Add", (2, 5, 7, 3), (2, 5, 7, 3)),
    "add scalar": with_constant("Add", ()),
    "mul scalar": with_constant("Mul", ()),
    "add per channel": with_constant("Add", (1, 24, 1, 1)),
    "mul per channel": with_constant("Mul", (1, 24, 1, 1)),
    "div constant": with_constant("Div", MAP),
    "mul by channel gate": node("Mul", MAP, (1, 24, 1, 1)),
    "mul by pixel gate": node("Mul", MAP, (1, 1, 10, 12)),
    "batch norm": model(batch_norm),
    "relu": node("Relu"),
    "leaky relu": node("LeakyRelu", alpha=0.1),
    "prelu": with_constant("PRelu", (24, 1, 1)),
    "clip": model(lambda graph, x: graph.node("Clip", x, graph.constant(-0.5), graph.constant(1.25))),
    "sigmoid": node("Sigmoid"),
    "tanh": node("Tanh"),
    "swish": model(Graph.swish),
    "hard sigmoid": node("HardSigmoid"),
    "softplus": node("Softplus"),
    "elu": node("Elu"),
    "conv relu6": after_conv(Graph.relu6),
    "conv leaky relu": after_conv(lambda graph, x: graph.node("LeakyRelu", x, alpha=0.1)),
    "conv sigmoid": after_conv(lambda graph, x: graph.node("Sigmoid", x)),
    "conv swish": after_conv(Graph.swish),
    "conv mul": after_conv(lambda graph, x: graph.node("Mul", x, "input")),
    "depthwise add": model(lambda graph, x: graph.node("Add", graph.conv(x, 24, 24, 3, groups=24), x)),
    "deconv 2x2": deconv(2, 2, 0),
    "deconv 4x4": deconv(4, 2, 1),
    "max pool": node("MaxPool", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
    "max pool same size": node("MaxPool", kernel_shape=[5, 5], pads=[2] * 4),
    "average pool": node("AveragePool", kernel_shape=[2, 2], strides=[2, 2]),
    "padded average pool": node("AveragePool", kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1),
    "global average pool": node("GlobalAveragePool"),
    "global max pool": node("GlobalMaxPool"),
    "mean of channels": node("ReduceMean", axes=[1]),
    "split channels": split(1, 16, 8),
    "split odd channels": split(1, 5, 19),
    "split rows": split(2, 3, 7),
    "split columns": split(3, 5, 7),
    "concat channels": node("Concat", MAP, (1, 5, 10, 12), axis=1),
    "concat odd channels": node("Concat", (1, 5, 10, 12), MAP, axis=1),
    "concat rows": node("Concat", MAP, (1, 24, 3, 12), axis=2),
    "concat columns": node("Concat", MAP, (1, 24, 10, 5), axis=3),
    "slice channels": model(lambda graph, x: graph.slice(x, 1, 3, 20)),
    "slice columns": model(lambda graph, x: graph.slice(x, 3, 2, 9)),
    "slice with a step": model(lambda graph, x: graph.slice(x, 2, 1, 10, 2)),
    "pad": model(lambda graph, x: graph.node("Pad", x, graph.integers(0, 0, 1, 2, 0, 0, 2, 1))),
    "flatten": reshape(MAP, 1, 2880),
    "reshape to rows": reshape(MAP, 1, 24, 120),
    "reshape channels": reshape(MAP, 1, 6, 40, 12),
    "reshape from rows": reshape((1, 24, 120), *MAP),
    "transpose to nhwc": transpose(MAP, 0, 2, 3, 1),
    "transpose from nhwc": transpose(MAP, 0, 3, 1, 2),
    "transpose rows and columns": transpose(MAP, 0, 1, 3, 2),
    "transpose channels and rows": transpose(MAP, 0, 2, 1, 3),
    "transpose batch and channels": transpose((4, 8, 2, 40), 1, 0, 2, 3),
    "transpose three axes": transpose((1, 32, 48), 0, 2, 1),
    "depth to space": node("DepthToSpace", blocksize=2),
    "space to depth": node("SpaceToDepth", blocksize=2),
    "resize nearest": model(lambda graph, x: graph.resize(x, 2)),
    "resize nearest by 3": model(lambda graph, x: graph.resize(x, 3)),
    "resize linear": model(lambda graph, x: graph.resize(x, 2, "linear")),
    "expand": model(lambda graph, x: graph.node("Expand", x, graph.integers(*MAP)), (1, 24, 1, 1)),
    "neg": node("Neg"),
    "transpose one channel": transpose((1, 1, 8, 52), 0, 2, 1, 3),
    "matmul of few channels": node("MatMul", (1, 2, 6, 3), (1, 2, 3, 17)),
    "gemm": gemm(1, 100, 37),
    "gemm of rows": gemm(12, 64, 40),
    "matmul": node("MatMul", (1, 16, 32), (1, 32, 24)),
    "softmax of channels": node("Softmax", (2, 13, 3, 20), axis=1),
    "softmax of columns": node("Softmax", axis=3),
    "softmax of classes": node("Softmax", (1, 100), axis=1),
    "sine between convs": after_conv(lambda graph, x: graph.conv(graph.node("Sin", x), 24, 8)),
}


def layer_norm(*shape, axes=(-1,), epsilon=1e-5):
    def make(graph, x):
        centred = graph.node("Sub", x, graph.node("ReduceMean", x, axes=axes))
        variance = graph.node("ReduceMean", graph.node("Pow", centred, graph.constant(2)), axes=axes)
        normal = graph.node("Div", centred, graph.node("Sqrt", graph.node("Add", variance, graph.constant(epsilon))))
        gain, bias = (graph.constant(graph.random.uniform(0.5, 2, shape[axes[0] :])) for _ in range(2))
        return graph.node("Add", graph.node("Mul", normal, gain), bias)

    return model(make, shape)


def instance_norm(*shape):
    def make(graph, x):
        gain, bias = (graph.constant(graph.random.uniform(0.5, 2, shape[1])) for _ in range(2))
        return graph.node("InstanceNormalization", x, gain, bias)

    return model(make, shape)


def attention(tokens, heads, depth):
    def make(graph, x):
        def head(*order):
            projected = graph.node("MatMul", x, graph.constant(graph.weights(heads * depth, heads * depth)))
            return graph.node("Transpose", graph.reshape(projected, 1, tokens, heads, depth), perm=order)

        scores = graph.node("MatMul", head(0, 2, 1, 3), head(0, 2, 3, 1))
        odds = graph.node("Softmax", graph.node("Mul", scores, graph.constant(depth**-0.5)), axis=3)
        mixed = graph.node("Transpose", graph.node("MatMul", odds, head(0, 2, 1, 3)), perm=[0, 2, 1, 3])
        return graph.reshape(mixed, 1, tokens, heads * depth)

    return model(make, (1, tokens, heads * depth))


def recurrent(kind, steps, size, hidden, batch=1, state=False, **attributes):
    def make(graph, x, *states):
        rows = (4 if kind == "LSTM" else 3) * hidden
        ways = 2 if attributes.get("direction") == "bidirectional" else 1
        weights = (graph.weights(ways * rows, width).reshape(ways, rows, width) for width in (size, hidden))
        operands = *weights, graph.random.normal(0, 0.1, (ways, 2 * rows))
        return graph.node(
            kind, x, *map(graph.constant, operands), *(("", *states) if state else ()), hidden_size=hidden, **attributes
        )

    return model(make, (steps, batch, size), *[(1, batch, hidden)] * (state * (2 if kind == "LSTM" else 1)))


def of_positive(kind):
    return model(lambda graph, x: graph.node(kind, graph.node("Add", x, graph.constant(2))))


SEQUENCE_OPS = {
    "layer norm": layer_norm(1, 12, 64),
    "layer norm of odd size": layer_norm(2, 7, 50),
    "layer norm of a map": layer_norm(*MAP, axes=(-3, -2, -1)),
    "instance norm": instance_norm(*MAP),
    "instance norm of rows": instance_norm(2, 5, 300),
    "attention": attention(16, 2, 32),
    "attention of odd size": attention(13, 3, 20),
    "lstm": recurrent("LSTM", 5, 24, 16),
    "lstm both ways": recurrent("LSTM", 3, 20, 12, batch=4, direction="bidirectional"),
    "gru": recurrent("GRU", 5, 24, 16, linear_before_reset=1),
    "gru both ways": recurrent("GRU", 3, 20, 16, linear_before_reset=1, direction="bidirectional"),
    "matmul of many heads": node("MatMul", (1, 6, 8, 44), (1, 6, 44, 8)),
    "softmax of one channel": node("Softmax", (1, 1, 5, 7), axis=1),
    "sqrt": of_positive("Sqrt"),
    "mul by a row": node("Mul", MAP, (1, 1, 1, 12)),
    "mul by a column": node("Mul", MAP, (1, 24, 10, 1)),
    "add a row and a column": node("Add", (1, 24, 10, 1), (1, 24, 1, 12)),
    "add one value": node("Add", MAP, (1, 1, 1, 1)),
    "sub of a pixel map": node("Sub", (2, 20, 5, 7), (2, 1, 5, 7)),
    "mul of tokens": node("Mul", (1, 12, 40), (1, 12, 1)),
    "div by a pixel map": model(lambda g, x, y: g.node("Div", x, g.node("Add", y, g.constant(2))), MAP, (1, 1, 10, 12)),
    "conv with weights as input": node("Conv", (1, 16, 8, 8), (8, 16, 3, 3)),
    "average pool of a row": node("AveragePool", (1, 8, 40), kernel_shape=[2], strides=[2]),
    "clip from below": model(lambda graph, x: graph.node("Clip", x, graph.constant(0.25))),
}
