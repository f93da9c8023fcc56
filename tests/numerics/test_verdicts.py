import numpy as np
import pytest

from rkdiff.network.graph import unique_names
from rkdiff.numerics.deviation import measure
from rkdiff.numerics.slices import Slice
from rkdiff.numerics.tolerance import Allowance
from rkdiff.numerics.verdicts import find_defect, find_poor_scale

TWO_STEPS = Allowance(step=1, unit="steps", largest=2, typical=1)
IDEAL = np.random.default_rng(0).integers(-100, 100, (1, 32, 8, 8)).astype(float)


def changed(place, amount):
    actual = IDEAL.copy()
    actual[place] += amount
    return actual


def quantised(values, scale, low):
    return np.clip(np.rint(values / scale), low, low + 255) * scale, values, scale, (low * scale, (low + 255) * scale)


def test_errors_are_counted_in_steps():
    expected = np.arange(10) * 0.1
    found = measure(expected + np.array([0.1] * 3 + [-0.2] + [0] * 6), expected, 0.1)
    assert (found.unit, found.max, found.bias, found.histogram.width) == ("steps", 2, pytest.approx(0.1), 1)
    assert found.histogram.counts[6:11] == (1, 0, 6, 3, 0)


def test_floats_are_counted_in_the_spacing_of_fp16_at_their_peak():
    found = measure(np.array([409.5, 1, np.inf]), np.array([410.0, 1, 2]), None)
    assert (found.unit, found.step, found.max, found.non_finite) == ("ulps", 0.25, 2, 1)


@pytest.mark.parametrize("reach", [9, 25, 42, 255])
def test_wide_bins_hold_equally_many_whole_steps(reach):
    errors = np.arange(-reach, reach + 1.0)
    histogram = measure(errors, errors * 0, 1).histogram
    assert set([count for count in histogram.counts if count][1:-1]) == {histogram.width}


def test_one_step_everywhere_is_no_defect():
    assert find_defect(IDEAL + 1, IDEAL, TWO_STEPS) is None


@pytest.mark.parametrize(
    ("actual", "reason", "where"),
    [
        (changed(np.s_[:, 16:], 9), "by up to 9 steps", Slice(1, 16, 32)),
        (changed(np.s_[:, :, 7], -3), "256 of 2,048 values", Slice(2, 7, 8)),
        (changed(np.s_[:, 5], 2), "2.0 steps rms", Slice(1, 5, 6)),
        (IDEAL + 2, "2.0 steps rms", None),
        (changed(np.s_[0, 3, 1, 1], np.nan), "NaN", Slice(1, 3, 4)),
        (IDEAL * 0, "the output is constant", None),
    ],
)
def test_a_defect_is_found_and_placed(actual, reason, where):
    found = find_defect(actual, IDEAL, TWO_STEPS)
    assert (found.verdict, found.where) == ("defect", where)
    assert reason in found.reason


def test_a_slice_is_ruined_while_the_whole_looks_right():
    values = np.random.default_rng(0).random((1, 84, 100))
    values[:, :4] *= 600
    case = quantised(values, 600 / 255, 0)
    assert measure(*case[:3]).cosine > 0.999
    found = find_poor_scale(*case)
    assert (found.verdict, found.where) == ("poor scale", Slice(1, 4, 84))
    assert "all become 0" in found.reason


def test_a_small_part_counts_when_it_was_concatenated():
    values = np.random.default_rng(0).random((1, 9, 100))
    values[:, :8] *= 600
    case, score = quantised(values, 600 / 255, 0), Slice(1, 8, 9, "score")
    assert find_poor_scale(*case) is None
    assert find_poor_scale(*case, [Slice(1, 0, 8, "boxes"), score]).where == score


def test_clipping_is_told_from_coarseness():
    assert "are clipped" in find_poor_scale(*quantised(IDEAL, 0.1, -128)).reason
    assert find_poor_scale(*quantised(IDEAL, 0.8, -128)) is None


def test_repeated_names_are_told_apart():
    assert unique_names(["a", "a", "a#2", "a"]) == ["a", "a#3", "a#2", "a#4"]
