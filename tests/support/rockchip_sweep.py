"""Random convolutions through the vendor's compiler, held against the formulas of the other Rockchips."""

import random
from contextlib import suppress
from functools import cache
from unittest import mock

from rkdiff.capture.vendor.compile import Target, compile_shape
from rkdiff.decode.family import register_state
from rkdiff.errors import RkdiffError
from rkdiff.workload import operands
from rkdiff.workload.shape import Shape
from tests.support.rockchip_formulas import SAME_AS_RK3588, quantities

CHIPS = "rk3568", "rk3576", "rk3562"


def random_shapes(count, seed):
    """Mostly small enough for one task, and with too many channels to be packed pixels."""
    draw, shapes = random.Random(seed), []
    while len(shapes) < count:
        channels, depthwise = draw.randint(5, draw.choice([40, 200])), draw.random() < 0.25
        kernel = draw.choice([(1, 1), (3, 3), (draw.randint(1, 7), draw.randint(1, 7))])
        pads = tuple(draw.randrange(size) for size in kernel * 2)
        with suppress(RkdiffError):
            shape = Shape(
                channels, draw.randint(2, 30), draw.randint(2, 40), channels if depthwise else draw.randint(1, 150),
                *kernel, groups=channels if depthwise else 1, stride=draw.choice([1, 1, 2, 3, 5]), pads=pads,
                dilation=draw.choice([1, 1, 2, 3]), bias=draw.random() < 0.4, relu=draw.random() < 0.3,
                int8=draw.random() < 0.5,
            )  # fmt: skip
            shapes.append(shape)
    return shapes


@cache
def built(shape, chip):
    """The one-core trace and its convolution tasks. The input is off centre, so that zero points vary."""
    sample = operands.seeded_input(shape) + shape.in_channels % 7 / 8
    with mock.patch.object(operands, "seeded_input", return_value=sample):
        trace = compile_shape(shape, target=Target(chip, cached=False)).schedule()
    return trace, [number for number, task in enumerate(trace.tasks) if trace.ops[task.op].type.startswith("Conv")]


def readings(shape, chip, schema=None):
    """For each field with a formula, what the stream holds and what it should. Empty unless it is one task."""
    (trace, tasks), (reference, reference_tasks) = built(shape, chip), built(shape, "rk3588")
    if len(tasks) != 1:
        return {}
    zero_point = trace.tensors_of("input")[0].zero_points[0] if shape.int8 else 0
    on_rk3588 = register_state(reference)
    expected = quantities(chip, shape, zero_point)
    expected |= {name: int(on_rk3588.quantity(name)[reference_tasks[0]]) for name in SAME_AS_RK3588}
    state = register_state(trace, schema)
    return {
        name: (int(state.quantity(name)[tasks[0]]), expected[name])
        for name, field in state.schema.fields.items()
        if name in expected and state.in_effect(field.register)[tasks[0]]
    }
