"""What formulas may be made of: a shape's numbers, the sizes that follow from them, and conditions on both."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations, permutations

import numpy as np

from rkdiff.infer.expressions import Column, Formula, apply, named
from rkdiff.workload.shape import Shape

SHAPE_VARIABLES = "b c h w oc g kh kw s d oh ow pt pl pb pr e".split()  # noqa: SIM905
FLAGS = "bias", "relu"
ZERO_POINTS = "input_zero_point", "output_zero_point"

b, c, h, w, oc, g, kh, kw, s, d, oh, ow, pt, pl, pb, pr, e = map(Formula, SHAPE_VARIABLES)
_span_h, _span_w = named("span_h", (kh - 1) * d + 1), named("span_w", (kw - 1) * d + 1)
# How far into the input the last window reaches. It exceeds the input's size by the padding that is used.
_reach_h, _reach_w = named("reach_h", (oh - 1) * s + _span_h - pt), named("reach_w", (ow - 1) * s + _span_w - pl)
_rows, _columns = named("rows", apply("min", h, _reach_h)), named("columns", apply("min", w, _reach_w))
_stepped_h = named("stepped_h", oh * s - pt)
_pixels = named("pixels", oh * ow)
_padding_byte = named("padding_byte", apply("%", Formula(ZERO_POINTS[0]), 256))

COUNTS = c, oc, w, h, ow, oh, _pixels, _rows, _columns
"""The quantities that hardware handles in groups, and so rounds or divides."""
QUANTITIES = (
    *COUNTS, kh, kw, s, d, pt, pl, pb, pr, e, g, _span_h, _span_w, _reach_h, _reach_w, _stepped_h,
    *map(Formula, ZERO_POINTS), _padding_byte,
)  # fmt: skip
_POWERS_OF_TWO = 2, 4, 8, 16, 32, 64

MODES = (
    apply("==", e, 1),
    named("depthwise", apply("and", apply(">", g, 1), apply("and", apply("==", g, c), apply("==", g, oc)))),
    named("packed", apply("in", c, 1, 3, 4)),
    *map(Formula, FLAGS),
)
"""The conditions under which hardware most often works in another way."""
KINDS = {
    "in fp16": apply("==", e, 2),
    "in int8": MODES[0],
    "depthwise": MODES[1],
    "of 1, 3 or 4 channels": MODES[2],
    "with a bias": Formula("bias"),
    "with a ReLU": Formula("relu"),
    "with a stride": apply(">", s, 1),
    "dilated": apply(">", d, 1),
    "padded": apply(">", pt + pl + pb + pr, 0),
}
"""The kinds of convolution that a set of samples should have."""


def grouped_counts() -> list[Formula]:
    """Each count in groups of a power of two. Channels and columns also go in groups of that many bytes."""
    formulas = []
    for count in COUNTS:
        groups = [Formula(size) for size in _POWERS_OF_TWO]
        if count in (c, oc, w, _columns):
            groups += [apply("//", size, e) for size in _POWERS_OF_TWO]
        for group in groups:
            formulas += [apply(operation, count, group) for operation in ("round_up", "ceil_div", "//", "%")]
            formulas.append(apply("%", count - 1, group))
    return formulas


def conditions() -> list[Formula]:
    """Those that may tell the cases of a formula apart: the modes, then the rest by size."""
    down, across = (h, oh, kh, _span_h, _reach_h, s), (w, ow, kw, _span_w, _reach_w, s)
    sizes = c, oc, g, h, w, oh, ow, kh, kw, s, d, _pixels, _rows, h * w, kh * kw
    found = [apply("==", size, number) for size in sizes for number in (1, 2, 3, 4)]
    found += [apply(">", size, number) for size in sizes for number in _POWERS_OF_TWO]
    found += [apply(">", padding, 0) for padding in (pt, pl, pb, pr, pt + pb, pl + pr, pt + pl + pb + pr)]
    found += [apply("<", Formula(point), 0) for point in ZERO_POINTS]
    for related in ((*down, h + pt, h + pt + pb), (*across, w + pl, w + pl + pr), (c, oc, g)):
        found += [apply("==", *pair) for pair in combinations(related, 2)]
        found += [apply("<", *pair) for pair in permutations(related, 2)]
    for count in (c, oc):
        for atom_bytes in (8, 16):
            atoms = apply("ceil_div", count, apply("//", atom_bytes, e))
            found += [apply("==", apply("%", atoms, group), rest) for group in (2, 4, 8) for rest in range(group)]
            found += [apply(">", atoms, number) for number in (1, 2, 4)]
    return [*MODES, *sorted(found, key=lambda condition: condition.size)]


def columns_of(shapes: Sequence[Shape], zero_points: Sequence[tuple[int, int]] = ()) -> dict[str, Column]:
    """The value of each variable for each shape. Zero points that are not given are 0."""
    rows = [
        (
            *shape.input_shape, shape.out_channels, shape.groups, shape.kernel_height, shape.kernel_width,
            shape.stride, shape.dilation, shape.out_height, shape.out_width, *shape.pads, 1 if shape.int8 else 2,
            shape.bias, shape.relu, *points,
        )
        for shape, points in zip(shapes, zero_points or [(0, 0)] * len(shapes), strict=True)
    ]  # fmt: skip
    names = *SHAPE_VARIABLES, *FLAGS, *ZERO_POINTS
    return dict(zip(names, np.array(rows, np.int64).reshape(-1, len(names)).T, strict=True))
