import numpy as np
import pytest

from rkdiff.numerics.numbers import check_numbers
from rkdiff.workload.operands import noise

EXPECTED = noise((2, 48, 12, 9), 1) * 7.3
TILES = [(batch, 0, 48, row, 4, 0, 9) for batch in range(2) for row in (0, 4, 8)]


def spoiled(*windows):
    values = EXPECTED.copy()
    for window in windows:
        values[window] += 1
    return values


@pytest.mark.parametrize(
    ("values", "pattern"),
    [
        (EXPECTED, "exact"),
        (EXPECTED.astype(np.float16), "rounding only"),
        (spoiled(np.s_[:, 16:]), "only channels 0-15 are right"),
        (spoiled(np.s_[:, 47]), "only channel 47 is wrong"),
        (spoiled(np.s_[:, :, 1:]), "only row 0 is right"),
        (spoiled(np.s_[..., 8]), "only column 8 is wrong"),
        (spoiled(np.s_[0, :, 4:], np.s_[1]), "wrong from the second tile on"),
        (spoiled(np.s_[1, :, 4:8]), "only the fifth tile is wrong"),
        (spoiled(np.s_[:, :, 1:4], np.s_[:, :, 5:8], np.s_[:, :, 9:]), "only the first row of each tile is right"),
        (np.full_like(EXPECTED, -128), "the output is constant (-128)"),
        (EXPECTED.clip(0), "negative values are clipped to 0, as if by ReLU"),
        (EXPECTED + 1, "wrong throughout"),
        (EXPECTED * np.nan, "wrong throughout"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_pattern_is_named(values, pattern):
    numbers = check_numbers(values, EXPECTED, tiles=TILES)
    assert (numbers.pattern, numbers.correct) == (pattern, pattern in ("exact", "rounding only"))
    assert sum(numbers.histogram.values()) == EXPECTED.size


def test_tiles_are_not_named_when_values_outside_them_are_wrong_too():
    values = EXPECTED + 1
    values[0, 0, 0, 0] = EXPECTED[0, 0, 0, 0]
    tiles = [(0, 0, 1, 0, 1, 0, 1), (0, 1, 1, 0, 1, 0, 1)]
    assert check_numbers(values, EXPECTED, tiles=tiles).pattern == "wrong throughout"


def test_a_value_that_was_never_written_is_wrong_even_if_it_agrees():
    numbers = check_numbers(EXPECTED, EXPECTED, unwritten=np.ones(EXPECTED.shape, bool))
    assert (numbers.pattern, numbers.wrong, numbers.unwritten) == ("never written", EXPECTED.size, EXPECTED.size)


def test_a_missing_relu_is_named():
    assert check_numbers(EXPECTED, EXPECTED.clip(0)).pattern.endswith("as if without ReLU")


def test_slices_that_were_never_written_are_named():
    unwritten = spoiled(np.s_[:, :, 8:]) != EXPECTED
    assert check_numbers(EXPECTED, EXPECTED, unwritten=unwritten).pattern == "rows 8-11 are never written"


def test_the_heat_map_shows_where():
    heat = check_numbers(spoiled(np.s_[1, 5, 7, 2]), EXPECTED).heat
    assert np.argwhere(heat > 1).tolist() == [[5, 7]]


def test_integers_may_be_one_step_off_and_not_two():
    numbers = check_numbers(np.array([0, 0.5, 1, 8]), np.zeros(4), step=0.5)
    assert (numbers.wrong, list(numbers.histogram.values())) == (2, [1, 1, 1, 0, 1, 0, 0])
