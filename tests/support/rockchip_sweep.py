"""Random convolutions through the vendor's compiler, held against the formulas of the other Rockchips."""

import random
from contextlib import suppress
from functools import cache
from unittest import mock

from rkdiff.capture.vendor.compile import Target, compile_shape
from rkdiff.decode.family import register_state
from rkdiff.errors import RkdiffError
from rkdiff.workload import operands
from rkdiff.workload.model import Workload
from rkdiff.workload.shape import Shape
from tests.support.rockchip_formulas import SAME_AS_RK3588, quantities

CHIPS = "rk3568", "rk3576", "rk3562"
FULLY_NAMED = CHIPS[:2]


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


def image_shapes(count, seed):
    """First layers, whose input is packed pixels."""
    draw = random.Random(seed)
    return [
        Shape(
            draw.choice([1, 3, 3, 4]), draw.randint(8, 40), draw.choice([32, 64, draw.randint(8, 70)]),
            draw.randint(2, 70), size, size, stride=draw.choice([1, 2]), pads=(draw.choice([0, size // 2]),) * 4,
            bias=draw.random() < 0.6, relu=draw.random() < 0.5, int8=draw.random() < 0.6,
        )
        for size in (draw.choice([1, 3, 3, 5, 7]) for _ in range(count))
    ]  # fmt: skip


@cache
def built(shape, chip):
    """The one-core trace and its convolution tasks. The input is off centre, so that zero points vary."""
    sample = operands.seeded_input(shape) + shape.in_channels % 7 / 8
    with mock.patch.object(Workload, "seeded_inputs", return_value=[sample]):
        trace = compile_shape(shape, target=Target(chip, cached=False)).schedule()
    return trace, [number for number, task in enumerate(trace.tasks) if trace.ops[task.op].type.startswith("Conv")]


def fields_in_effect(shape, chip, schema=None):
    """What each field stands for, addresses and links aside. Empty unless the convolution is one task."""
    trace, tasks = built(shape, chip)
    state = register_state(trace, schema)
    return {
        field.full_name: int(state.quantity(field.full_name)[tasks[0]])
        for register in state.registers
        if len(tasks) == 1 and register.block != "PC" and "unknown" not in register.notes
        if state.in_effect(register.name)[tasks[0]]
        for field in register.fields
        if not field.is_address
    }


def readings(shape, chip, schema=None):
    """For each field with a formula, what the stream holds and what it should. Empty unless it is one task."""
    held, source = fields_in_effect(shape, chip, schema), built(shape, chip)[0].tensors_of("input")[0]
    reference, reference_tasks = built(shape, "rk3588")
    on_rk3588 = register_state(reference)
    expected = quantities(chip, shape, *((source.zero_points[0], source.scales[0]) if shape.int8 else (0,)))
    expected |= {name: int(on_rk3588.quantity(name)[reference_tasks[0]]) for name in SAME_AS_RK3588}
    return {name: (value, expected[name]) for name, value in held.items() if name in expected}
