"""ResNet-18, the MobileNets and a YOLO-style head as ONNX models, at full size or small, built without torch.

`resnet18(small=True)`, `mobilenet_v2(small=True)` and `yolo_head(small=True)` give serialised models with one input,
"input". `Graph` builds any other.
"""

import math

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from rkdiff.execute.runner import run_trace

# It has no wheel for the newest Python. Whatever imports this module is then skipped.
onnxruntime = pytest.importorskip("onnxruntime")


class Graph:
    """Each method adds a node and returns the name of its output."""

    def __init__(self, seed=0, **inputs):
        self.random = np.random.default_rng(seed)
        self.inputs = inputs
        self.nodes, self.constants = [], []

    def constant(self, values, dtype=np.float32):
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def integers(self, *values):
        return self.constant(values, np.int64)

    def node(self, kind, *inputs, outputs=1, **attributes):
        name = f"{kind.lower()}{len(self.nodes)}"
        results = [f"{name}_out{index or ''}" for index in range(outputs)]
        self.nodes.append(helper.make_node(kind, inputs, results, name, **attributes))
        return results[0] if outputs == 1 else results

    def weights(self, *shape, gain=1.0):
        return self.random.normal(0, gain / math.sqrt(math.prod(shape[1:])), shape)

    def conv(self, x, channels, kernels, size=1, stride=1, groups=1, gain=1.4, learned=None):
        weights, bias = learned or (
            self.weights(kernels, channels // groups, size, size, gain=gain),
            self.random.normal(0, 0.1, kernels),
        )
        return self.node(
            "Conv", x, self.constant(weights), self.constant(bias),
            kernel_shape=[size, size], strides=[stride, stride], pads=[size // 2] * 4, group=groups,
        )  # fmt: skip

    def relu6(self, x):
        return self.node("Clip", x, self.constant(0), self.constant(6))

    def swish(self, x):
        return self.node("Mul", x, self.node("Sigmoid", x))

    def reshape(self, x, *shape):
        return self.node("Reshape", x, self.integers(*shape))

    def slice(self, x, axis, start, end, step=1):
        return self.node("Slice", x, *(self.integers(value) for value in (start, end, axis, step)))

    def resize(self, x, factor, mode="nearest"):
        exact = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"} if mode == "nearest" else {}
        return self.node("Resize", x, "", self.constant([1, 1, factor, factor]), mode=mode, **exact)

    def classifier(self, x, channels, classes, learned=None):
        weights, bias = learned or (self.weights(classes, channels), self.random.normal(0, 0.1, classes))
        flat = self.node("Flatten", self.node("GlobalAveragePool", x))
        return self.node("Gemm", flat, self.constant(weights), self.constant(bias), transB=1)

    def finish(self, *outputs, opset=13):
        def described(name, shape):
            return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

        inputs = [described(name, shape) for name, shape in self.inputs.items()]
        graph = helper.make_graph(self.nodes, "network", inputs, [described(n, None) for n in outputs], self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)
        return onnx.shape_inference.infer_shapes(model, strict_mode=True).SerializeToString()


def resnet18(small=False, state=None):
    """`state` holds learned weights under the names that torchvision and timm give them."""
    side, width, classes = (64, 16, 10) if small else (224, 64, 1000)
    graph = Graph(input=(1, 3, side, side))

    def conv(x, name, norm, *geometry, gain=1.4):
        return graph.conv(x, *geometry, gain=gain, learned=state and _folded(state, name, norm))

    x = graph.node("Relu", conv("input", "conv1", "bn1", 3, width, 7, 2))
    x = graph.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    channels = width
    for stage in range(4):
        for block in range(1 if small else 2):
            name, kernels, stride = f"layer{stage + 1}.{block}", width * 2**stage, 2 if stage and not block else 1
            y = graph.node("Relu", conv(x, f"{name}.conv1", f"{name}.bn1", channels, kernels, 3, stride))
            y = conv(y, f"{name}.conv2", f"{name}.bn2", kernels, kernels, 3, gain=0.7)
            if stride > 1:
                x = conv(x, f"{name}.downsample.0", f"{name}.downsample.1", channels, kernels, 1, stride)
            x, channels = graph.node("Relu", graph.node("Add", y, x)), kernels
    return graph.finish(graph.classifier(x, channels, classes, state and (state["fc.weight"], state["fc.bias"])))


def _folded(state, conv, norm):
    scale = state[f"{norm}.weight"] / np.sqrt(state[f"{norm}.running_var"] + 1e-5)
    bias = state[f"{norm}.bias"] - state[f"{norm}.running_mean"] * scale
    return state[f"{conv}.weight"] * scale[:, None, None, None], bias


def mobilenet_v1(small=False):
    """With seeded weights."""
    stages = [(64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), *[(512, 1)] * 5, (1024, 2), (1024, 1)]
    side, classes = (48, 10) if small else (224, 1000)
    graph = Graph(input=(1, 3, side, side))
    x, channels = graph.relu6(graph.conv("input", 3, 32, 3, 2)), 32
    for kernels, stride in stages[:3] if small else stages:
        x = graph.relu6(graph.conv(x, channels, channels, 3, stride, groups=channels))
        x, channels = graph.relu6(graph.conv(x, channels, kernels)), kernels
    return graph.finish(graph.classifier(x, channels, classes))


def mobilenet_v2(small=False):
    """With seeded weights."""
    stages = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]
    side, last, classes = (48, 128, 10) if small else (224, 1280, 1000)
    graph = Graph(input=(1, 3, side, side))
    x, channels = graph.relu6(graph.conv("input", 3, 32, 3, 2)), 32
    for expansion, kernels, repeats, first_stride in stages[:3] if small else stages:
        for block in range(min(repeats, 2) if small else repeats):
            stride, hidden = 1 if block else first_stride, channels * expansion
            y = graph.relu6(graph.conv(x, channels, hidden)) if expansion > 1 else x
            y = graph.relu6(graph.conv(y, hidden, hidden, 3, stride, groups=hidden))
            y = graph.conv(y, hidden, kernels, gain=0.7 if block else 1.0)
            x, channels = graph.node("Add", x, y) if block else y, kernels
    return graph.finish(graph.classifier(graph.relu6(graph.conv(x, channels, last)), last, classes))


def yolo_head(small=False):
    """A stem, a split block, pyramid pooling, an upsampling neck, and boxes and scores decoded from two scales."""
    side, width, classes = (64, 16, 8) if small else (320, 64, 80)
    bins = 16
    graph = Graph(input=(1, 3, side, side))

    def conv(x, *geometry):
        return graph.swish(graph.conv(x, *geometry, gain=1.6))

    x = conv(conv(conv("input", 3, width // 2, 3, 2), width // 2, width, 3, 2), width, 2 * width, 3, 2)
    kept, worked = graph.node("Split", x, graph.integers(width, width), axis=1, outputs=2)
    added = graph.node("Add", worked, conv(conv(worked, width, width, 3), width, width, 3))
    fine = conv(graph.node("Concat", kept, worked, added, axis=1), 3 * width, 2 * width)
    pyramid = [conv(fine, 2 * width, width, 3, 2)]
    window = 3 if small else 5  # Toolkit 2.3.2 wrongly turns a 5x5 pool of a 4x4 map into a global one.
    for _ in range(3):
        pyramid.append(graph.node("MaxPool", pyramid[-1], kernel_shape=[window] * 2, pads=[window // 2] * 4))
    coarse = conv(graph.node("Concat", *pyramid, axis=1), 4 * width, 2 * width)
    fine = conv(graph.node("Concat", graph.resize(coarse, 2), fine, axis=1), 4 * width, 2 * width, 3)

    scales = ((fine, side // 8), (coarse, side // 16))
    anchors = np.concatenate([(np.indices((n, n))[::-1].reshape(1, 2, -1) + 0.5) / n for _, n in scales], axis=2)
    count = anchors.shape[2]

    def branch(kernels):
        rows = [graph.reshape(graph.conv(features, 2 * width, kernels), 1, kernels, n * n) for features, n in scales]
        return graph.node("Concat", *rows, axis=2)

    boxes, scores = branch(4 * bins), branch(classes)
    odds = graph.node(
        "Softmax", graph.node("Transpose", graph.reshape(boxes, 1, 4, bins, count), perm=[0, 2, 1, 3]), axis=1
    )
    expected = graph.node(
        "Conv", odds, graph.constant(np.arange(bins).reshape(1, bins, 1, 1) / bins), kernel_shape=[1, 1]
    )
    distances = graph.reshape(expected, 1, 4, count)
    corners = [
        graph.node(kind, graph.constant(anchors), graph.slice(distances, 1, start, start + 2))
        for kind, start in (("Sub", 0), ("Add", 2))
    ]
    return graph.finish(graph.node("Concat", *corners, axis=1), graph.node("Sigmoid", scores))


NETWORKS = {"ResNet-18": resnet18, "MobileNetV2": mobilenet_v2, "YOLO-style head": yolo_head}


def cpu_session(model):
    """onnxruntime on one thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # Without this, onnxruntime's quantised sums saturate on x86 processors that lack VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def noise_for(model, seed=0):
    """An array for each input, by name. It is off centre, so that int8 zero points are not 0."""
    random = np.random.default_rng(seed)
    inputs = onnx.load_from_string(model).graph.input
    shapes = {entry.name: [axis.dim_value for axis in entry.type.tensor_type.shape.dim] for entry in inputs}
    return {name: random.uniform(-1.5, 2.5, shape).astype(np.float32) for name, shape in shapes.items()}


def cosine(first, second):
    first, second = (np.asarray(array, np.float64).ravel() for array in (first, second))
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) or 1))


def least_cosine(outputs, expected):
    return min(cosine(*pair) for pair in zip(outputs, expected, strict=True))


def results(trace, model, inputs, cores=None):
    """The outputs of a model's compiled stream on the software NPU, in the model's order."""
    outputs = run_trace(trace, inputs=inputs, cores=cores)
    return [outputs[entry.name].values for entry in onnx.load_from_string(model).graph.output]
