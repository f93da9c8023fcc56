"""The search on a made-up chip, whose formulas are known and are none of a real chip's."""

import zlib
from itertools import islice

import pytest

from rkdiff.hardware.schema import unknown_register
from rkdiff.infer.inference import Inference, Question, SampleCounts
from rkdiff.infer.samples import ConvolutionSample
from rkdiff.infer.shapes import small_convolutions
from tests.support.formulas import value_of, variables_of

REGISTER = unknown_register("CNA", 0x1234)


class MadeUpChip:
    def __init__(self, rule):
        self.rule, self.shapes = rule, small_convolutions(1)

    def unused(self, count):
        return self.of_shapes(islice(self.shapes, count))

    def of_shapes(self, shapes, seed=0):
        def value(shape):
            return value_of(self.rule, noise=zlib.crc32(f"{shape.height} {seed}".encode()), **variables_of(shape))

        return [ConvolutionSample(shape, {REGISTER: value(shape)}, frozenset(), (0, 0)) for shape in shapes]


def inferred(rule):
    return Inference(MadeUpChip(rule), SampleCounts(200, 100)).answer([Question(REGISTER, 2**32 - 1)])


@pytest.mark.parametrize(
    ("rule", "lows"),
    [
        ("(oh + 2) << 16 | round_up(w, 32)", [0, 16]),
        ("kw | kh << 3 | (d - 1) << 6", [0, 3, 6]),
        ("ceil_div(oc, 8) * kh * ow", [0]),
        ("(h - 7 * w) % 2**24", [0]),
        ("min(ceil_div(c * w, 256), 9) << 8", [8]),
        ("2 * h + 1 if e == 1 else 77 if kh == h else ow", [0]),
        ("bias << 20 | (e == 1) << 21", [20, 21]),
        ("(e == 1 and oc > 1) | (e == 2) << 1", [0, 1]),
        ("(not relu) << 6 | bias << 9", [6, 9]),
    ],
)
def test_places_and_formulas_are_found(rule, lows):
    fields = [field.as_json() for field in inferred(rule)]
    assert [(field["low"], field["kind"], field["held"]) for field in fields] == [(low, "formula", 100) for low in lows]
    for shape in islice(small_convolutions(2), 200):
        variables = variables_of(shape)
        rebuilt = sum(value_of(field["full_formula"], **variables) << field["low"] for field in fields)
        assert rebuilt == value_of(rule, **variables), shape


def test_the_simplest_formula_is_chosen_and_fixed_bits_are_constants():
    assert [(tuple(field.place), str(field.formula)) for field in inferred("h * w | 5 << 29")] == [
        ((0, 28), "w * h"),
        ((29, 31), "5"),
    ]


def test_bits_without_a_formula_get_their_dependencies_and_a_plot():
    (field,) = inferred("noise % 64")
    assert (field.kind, field.formula, field.depends_on) == ("none found", None, ("h", "the data"))
    assert len(field.scatter.points) >= 300


def test_the_plain_formula_says_what_it_assumes():
    (field,) = inferred("oc if bias else 0")
    assert {key: field.as_json()[key] for key in ("formula", "assumes", "full_formula")} == {
        "formula": "0", "assumes": ["not bias"], "full_formula": "oc if bias else 0",
    }  # fmt: skip
