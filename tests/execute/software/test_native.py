"""The loops in C against their definitions in numpy."""

import os
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from rkdiff.execute.software import native
from rkdiff.execute.software.arithmetic import Calculation
from rkdiff.execute.software.lookup import LookupTable
from rkdiff.execute.software.mac import KernelWalk, PendingSums
from rkdiff.execute.software.weights import Weights


@pytest.fixture(scope="module", params=["this processor", "8 lanes", "4 lanes"])
def loops(request):
    """On x86-64, also the builds that narrower processors get."""
    if native.loops() is None:
        pytest.skip("the loops in C cannot be built here")
    if request.param == "this processor" or os.uname().machine != "x86_64":
        return native.loops()
    return native.built_with(["-mf16c", "-mavx2", "-mfma"] if request.param == "8 lanes" else ["-mf16c"])


def assert_same(loops, values, dtype):
    """The loops write into planes with gaps, as they do in the NPU's memory."""
    height, width, channels = values.shape
    lanes = next(count for count in (16, 8, 4, 1) if channels % count == 0)
    memory = np.zeros((channels // lanes, height + 1, width + 2, lanes), dtype)
    assert loops(values.source, values.steps, values.integer, memory[:, 1:, 1:-1].transpose(1, 2, 0, 3)) == 0
    with mock.patch.object(native, "loops", lambda: None), np.errstate(all="ignore"):
        expected = values.result(np.dtype(dtype)).reshape(height, width, -1, lanes).transpose(2, 0, 1, 3)
    np.testing.assert_array_equal(memory, np.pad(expected, [(0, 0), (1, 0), (1, 1), (0, 0)]))


def numbers(random, shape, kind):
    return (random.integers(-128, 128, shape) if kind == "i1" else random.normal(size=shape)).astype(kind)


windows = st.builds(
    KernelWalk, st.integers(1, 12), st.integers(1, 3), st.integers(0, 3), st.integers(1, 2), st.integers(0, 3)
)


@settings(max_examples=100)
@given(
    windows, windows, st.sampled_from([1, 3, 16, 41, 600]), st.integers(1, 70), st.sampled_from(["i1", "f2"]),
    st.sampled_from([(16, 32), (32, 32), (8, 16), (64, 4)]), st.booleans(), st.integers(0, 999),
)  # fmt: skip
def test_convolutions_agree_to_the_bit(loops, rows, columns, channels, kernels, kind, groups, depthwise, seed):
    random = np.random.default_rng(seed)
    lanes, stored, kernels = random.choice([4, 8, 16]), channels + int(random.integers(3)), 1 if depthwise else kernels
    pixels = numbers(random, (random.integers(1, 20), channels // lanes + 1, random.integers(1, 20), lanes), kind)
    size = kernels, rows.taps, columns.taps, stored
    weights = Weights(numbers(random, np.prod(size), kind), *size, *groups)
    offsets = random.integers(-128, 129, (random.integers(1, 80), 8)).astype("i2") if kind == "i1" else 0
    fill = numbers(random, channels, kind) if seed % 2 else 3.0
    sums = PendingSums(pixels.swapaxes(1, 2), fill, offsets, weights, rows, columns, channels, depthwise)
    shape = columns.outputs, rows.outputs, max((channels if depthwise else kernels) + int(random.integers(-3, 9)), 1)
    assume(kind == "i1" or np.prod(shape) * sums.depth <= native.SMALL_WORK)
    assert_same(loops, Calculation(sums, shape), "i4" if kind == "i1" else "f4")


OPERANDS = {"ADD": 1, "SUBTRACT": 1, "MULTIPLY": 1, "DIVIDE": 1, "MAX": 1, "MIN": 1, "ROUND": 0, "ROUND_AWAY": 0}


@settings(max_examples=150)
@given(
    st.sampled_from(["i1", "u1", "i2", "i4", "f2", "f4"]),
    st.sampled_from(["i1", "i2", "i4", "f2", "f4"]),
    st.sampled_from([(1, 1, 1), (3, 5, 7), (11, 19, 24), (1, 2, 700)]),
    st.lists(st.tuples(st.sampled_from(list(OPERANDS)), st.integers(0, 2)), max_size=5),
)
def test_steps_agree_to_the_bit(loops, source_type, result_type, shape, steps):
    assume(result_type != "i4" or source_type[0] != "f")
    random = np.random.default_rng(0)
    source = (random.integers(-600, 600, shape) / 2).astype(np.float32)
    if source_type[0] == "f":
        source.flat[:4] = np.nan, np.inf, -np.inf, 2.0**-20
    values = Calculation((source if source_type[0] == "f" else source.astype(int)).astype(source_type))
    for operation, spread in steps:
        operand = (random.integers(1, 9, [(), shape[-1:], shape][spread]) / 4).astype(np.float16)
        values.apply(operation, *[operand if spread else float(operand)][: OPERANDS[operation]])
    if values.integer:
        values.apply("ROUND")
    assert_same(loops, values, result_type)


@pytest.mark.parametrize("kind", ["i2", "f2"])
def test_tables_and_factors_by_sign_agree_to_the_bit(loops, kind):
    random = np.random.default_rng(0)
    entries = random.integers(-9999, 9999, 1025).astype(np.float32)
    values = Calculation(random.normal(0, 900, (9, 19, 24)).astype(kind))
    values.multiply_by_sign(np.arange(24) / 7, 2.0, 1.0, -3.0)
    values.look_up(LookupTable(entries, np.diff(entries, append=entries[-1:]), -2048.0, 4.0, 0.3125, -2.0))
    assert_same(loops, values, values.working_type)


def test_a_plain_copy_keeps_the_bits_of_every_nan(either_loops):
    bits = np.arange(2**16, dtype=np.uint16).reshape(64, 64, 16)
    np.testing.assert_array_equal(Calculation(bits.view(np.float16)).result(np.dtype("f2")).view(np.uint16), bits)


def test_a_result_may_overwrite_its_own_source(either_loops):
    memory = np.arange(1001 * 8, dtype=np.float32).reshape(1, 1001, 1, 8)
    values, expected = Calculation(memory[:, :-1]), memory[:, :-1] + 1
    values.apply("ADD", 1.0)
    values.store(memory[:, 1:])
    np.testing.assert_array_equal(memory[:, 1:], expected)


def run_alone(tmp_path, shape, path):
    command = [sys.executable, "-m", "rkdiff", "run", f"open:{shape}"]
    done = subprocess.run(command, env={"PATH": path, "HOME": str(tmp_path)}, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "right" in done.stdout
    return list(tmp_path.glob("**/built/*"))


def test_without_a_compiler_a_stream_still_runs_and_is_right(tmp_path):
    assert not run_alone(tmp_path, "c64_h32_w32_oc64_k3", str(tmp_path))


def test_a_small_stream_does_not_wait_for_a_compiler(tmp_path):
    assert not run_alone(tmp_path, "c16_h9_w9_oc16_k3", os.environ["PATH"])
