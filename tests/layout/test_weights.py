import numpy as np
import pytest

from rkdiff.hardware.chip import RK3588
from rkdiff.hardware.dtype import FLOAT16, INT8, INT16
from rkdiff.layout.weights import KernelLayout


def test_groups_are_stored_whole_then_short():
    weights = np.arange(18 * 40 * 2, dtype=np.int16).reshape(18, 40, 1, 2)
    expected = [
        weights[kernel, channel, 0, column]
        for kernels in (range(16), range(16, 18))
        for channels in (range(32), range(32, 40))
        for column in range(2)
        for kernel in kernels
        for channel in channels
    ]
    assert np.frombuffer(KernelLayout(RK3588, INT16).pack(weights), np.int16).tolist() == expected
    assert KernelLayout(RK3588, INT16).native_shape(weights.shape)[-6:] == (1, 1, 1, 2, 2, 8)


def test_depthwise_weights_are_one_kernel():
    weights = np.arange(1, 7, dtype=np.int16).reshape(3, 1, 1, 2)
    packed = np.frombuffer(KernelLayout(RK3588, INT16, depthwise=True).pack(weights), np.int16)
    assert packed.reshape(2, 8).tolist() == [[1, 3, 5, 0, 0, 0, 0, 0], [2, 4, 6, 0, 0, 0, 0, 0]]


def test_int8_kernels_come_in_pairs_and_are_padded_with_their_zero_point():
    packed = KernelLayout(RK3588, INT8).pack(np.full((1, 2, 1, 1), 5, np.int8), zero_points=np.array([7]))
    assert list(packed) == [5, 5] + [7] * 14 + [0] * 16


@pytest.mark.parametrize(
    ("channels", "element_bytes", "depthwise", "stored"),
    [(3, 2, False, 8), (24, 2, False, 32), (40, 2, False, 40), (40, 1, False, 48), (40, 1, True, 64)],
)
def test_a_short_group_never_has_three_atoms(channels, element_bytes, depthwise, stored):
    assert KernelLayout(RK3588, {1: INT8, 2: FLOAT16}[element_bytes], depthwise).stored_channels(channels) == stored
