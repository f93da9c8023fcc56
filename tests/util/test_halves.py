import numpy as np

from rkdiff.util.halves import narrow, widen

EVERY_HALF = np.arange(2**16, dtype=np.uint16).view(np.float16)
FINITE = EVERY_HALF[np.isfinite(EVERY_HALF)]


def same_bits(mine, theirs):
    assert (mine.dtype, mine.shape) == (theirs.dtype, theirs.shape)
    assert mine.tobytes() == theirs.tobytes()


def test_every_half_widens_as_in_numpy():
    for halves in FINITE, EVERY_HALF, FINITE.reshape(62, -1).T:
        same_bits(widen(halves), halves.astype(np.float32))


def test_values_at_and_around_every_tie_narrow_as_in_numpy():
    exact = FINITE.astype(np.float32)
    ties = np.append((exact[1:] + exact[:-1]) / 2, np.float32([65520, -65520, 1e-30]))
    with np.errstate(over="ignore"):
        for values in exact, ties, np.nextafter(ties, np.float32(1e9)), np.nextafter(ties, np.float32(-1e9)):
            same_bits(narrow(values), values.astype(np.float16))


def test_overflow_and_nan_narrow_as_in_numpy():
    for special, expected in (1e6, np.inf), (-np.inf, -np.inf), (np.nan, np.nan):
        np.testing.assert_array_equal(narrow(np.full(5000, special, np.float32)), np.full(5000, expected, np.float16))
