"""Seeded convolutional networks, made of the blocks that published ones are made of."""

import numpy as np

from tests.support.networks import Graph

_SIDES = (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224)
_WIDTHS = (8, 12, 16, 20, 24, 32, 40, 48, 64, 72, 80, 96, 128)
_ACTIVATIONS = ("relu", "relu", "relu6", "silu", "hardswish", "leaky")
_MOST_CHANNELS = 512


def random_network(seed):
    """A stem, three to seven blocks, and mostly a classifier. Its one input is "input"."""
    return _Network(seed).build()


class _Network:
    """`x` is the latest map, and `sizes` has the channels, rows and columns of each."""

    def __init__(self, seed):
        self.random = np.random.default_rng([seed, 1])
        height = self.pick(*_SIDES)
        width = height if self.chance(0.7) else self.pick(*_SIDES)
        self.sizes = {"input": (self.pick(3, 3, 3, 1), height, width)}
        self.graph = Graph(seed, input=(1, *self.sizes["input"]))
        self.activation, self.with_norms = self.pick(*_ACTIVATIONS), self.chance(0.5)
        self.earlier = []

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def chance(self, odds):
        return self.random.random() < odds

    def build(self):
        x = self.stem()
        blocks = (self.residual, self.residual, self.inverted, self.inverted, self.gate, self.pool, self.branches,
                  self.upsample)  # fmt: skip
        for _ in range(self.random.integers(3, 8)):
            self.earlier.append(x)
            x = self.pick(*blocks)(x)
        if self.chance(0.8):
            return self.graph.finish(self.graph.classifier(x, self.sizes[x][0], self.pick(2, 10, 21, 100, 1000)))
        return self.graph.finish(self.conv(x, self.pick(1, 8, 21, 85), norm=False))

    def node(self, kind, x, *others, **attributes):
        return self.like(x, self.graph.node(kind, x, *others, **attributes))

    def like(self, x, y, channels=0, window=1, stride=1, padding=0):
        have, *sides = self.sizes[x]
        self.sizes[y] = (channels or have, *((side + 2 * padding - window) // stride + 1 for side in sides))
        return y

    def conv(self, x, kernels, size=1, stride=1, groups=1, gain=1.4, norm=True):
        made = self.graph.conv(x, self.sizes[x][0], kernels, size, stride, groups, gain)
        y = self.like(x, made, kernels, size, stride, size // 2)
        if not (norm and self.with_norms):
            return y
        ranges = (0.7, 1.3), (-0.1, 0.1), (-0.1, 0.1), (0.7, 1.3)
        return self.node(
            "BatchNormalization", y, *(self.graph.constant(self.random.uniform(*r, kernels)) for r in ranges)
        )

    def act(self, x):
        graph = self.graph
        if self.activation == "hardswish":
            return self.node("Mul", x, graph.node("HardSigmoid", x, alpha=1 / 6))
        if self.activation == "leaky":
            return self.node("LeakyRelu", x, alpha=0.1)
        if self.activation == "relu":
            return self.node("Relu", x)
        return self.like(x, graph.relu6(x) if self.activation == "relu6" else graph.swish(x))

    def stride_for(self, x):
        return 2 if min(self.sizes[x][1:]) >= 8 and self.chance(0.4) else 1

    def wider(self, x, stride):
        channels = self.sizes[x][0]
        return (
            min(2 * channels, _MOST_CHANNELS) if stride > 1 else channels if self.chance(0.7) else self.pick(*_WIDTHS)
        )

    def stem(self):
        size = self.pick(3, 3, 3, 5, 7)
        x = self.act(self.conv("input", self.pick(*_WIDTHS[:9]), size, self.pick(2, 2, 2, 1)))
        return self.pooled(x, "MaxPool", 3, 2, 1) if size == 7 else x

    def residual(self, x):
        stride = self.stride_for(x)
        kernels = self.wider(x, stride)
        if self.chance(0.5):
            y = self.conv(self.act(self.conv(x, kernels, 3, stride)), kernels, 3, gain=0.7)
        else:
            narrow = max(kernels // self.pick(2, 4), 8)
            y = self.conv(self.act(self.conv(self.act(self.conv(x, narrow)), narrow, 3, stride)), kernels, gain=0.7)
        if self.sizes[y] != self.sizes[x]:
            x = self.conv(x, kernels, 1, stride)
        return self.act(self.node("Add", y, x))

    def inverted(self, x):
        stride, channels = self.stride_for(x), self.sizes[x][0]
        hidden = channels * min(self.pick(1, 3, 4, 6), max(2 * _MOST_CHANNELS // channels, 1))
        y = self.act(self.conv(x, hidden)) if hidden > channels else x
        y = self.act(self.conv(y, hidden, self.pick(3, 3, 5), stride, groups=hidden))
        y = self.conv(self.gate(y) if self.chance(0.3) else y, self.wider(x, stride), gain=0.8)
        return self.node("Add", x, y) if self.sizes[y] == self.sizes[x] else y

    def gate(self, x):
        """Squeeze and excite."""
        channels = self.sizes[x][0]
        mean = self.graph.node("GlobalAveragePool", x)
        self.sizes[mean] = channels, 1, 1
        y = self.conv(self.node("Relu", self.conv(mean, max(channels // 4, 4), norm=False)), channels, norm=False)
        return self.node(
            "Mul", x, self.node("Sigmoid", y) if self.chance(0.6) else self.node("HardSigmoid", y, alpha=1 / 6)
        )

    def pooled(self, x, kind, window, stride, padding):
        counted = {"count_include_pad": 1} if kind == "AveragePool" else {}
        y = self.graph.node(kind, x, kernel_shape=[window] * 2, strides=[stride] * 2, pads=[padding] * 4, **counted)
        return self.like(x, y, 0, window, stride, padding)

    def pool(self, x):
        window = self.pick((2, 2, 0), (3, 2, 1), (3, 1, 1)) if min(self.sizes[x][1:]) >= 8 else (3, 1, 1)
        return self.pooled(x, self.pick("MaxPool", "MaxPool", "AveragePool"), *window)

    def joined(self, *parts):
        return self.like(parts[0], self.graph.node("Concat", *parts, axis=1), sum(self.sizes[x][0] for x in parts))

    def branches(self, x):
        parts = [self.act(self.conv(x, self.pick(*_WIDTHS[:9]), size)) for size in (1, 3)]
        extra = self.pick(None, "input", "pool")
        if extra:
            parts.append(x if extra == "input" else self.pooled(x, "MaxPool", 3, 1, 1))
        y = self.joined(*parts)
        return self.act(self.conv(y, self.pick(*_WIDTHS))) if self.chance(0.6) else y

    def upsample(self, x):
        """Where an earlier map has the larger size, the two are joined as in a feature pyramid."""
        channels, height, width = self.sizes[x]
        if max(height, width) > 56:
            x = self.act(self.conv(x, channels, 3, 2))
            channels, height, width = self.sizes[x]
        y = self.graph.resize(x, 2)
        self.sizes[y] = channels, 2 * height, 2 * width
        lateral = next((name for name in reversed(self.earlier) if self.sizes[name][1:] == self.sizes[y][1:]), None)
        if lateral:
            y = self.joined(y, lateral) if self.chance(0.6) else self.node("Add", y, self.conv(lateral, channels))
        return self.act(self.conv(y, self.pick(*_WIDTHS), self.pick(1, 3)))
