"""The loops in C against their definitions in numpy."""

import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rkdiff.execute.software import mac, native
from rkdiff.execute.software.arithmetic import Calculation
from rkdiff.execute.software.lookup import LookupTable
from rkdiff.execute.software.mac import Window


@pytest.fixture(scope="module", autouse=True)
def _built():
    if native.loops() is None:
        pytest.skip("the loops in C cannot be built here")


def in_numpy(function, *arguments):
    with mock.patch.object(native, "loops", lambda: None), np.errstate(all="ignore"):
        return function(*arguments)


windows = st.builds(Window, st.integers(1, 9), st.integers(1, 3), st.integers(0, 3), st.integers(1, 2), st.just(0))


@settings(max_examples=60)
@given(windows, windows, st.sampled_from([1, 3, 16, 41, 600]), st.integers(1, 70), st.sampled_from(["i1", "f2"]))
def test_convolutions_agree(rows, columns, channels, kernels, kind):
    random, largest = np.random.default_rng(0), 128 if kind == "i1" else 8
    padded = random.integers(-largest, largest, (rows.extent, columns.extent, channels)).astype(kind)
    weights = random.integers(-largest, largest, (kernels, rows.taps, columns.taps, channels)).astype(kind)

    def offsets(count):
        return random.integers(-128, 129, count).astype(np.float32) if kind == "i1" else None

    for function, *arguments in (
        (mac.direct, padded, weights, offsets(kernels), rows, columns, kernels + 5),
        (mac.depthwise, padded, weights[0], offsets(channels), rows, columns),
    ):
        np.testing.assert_array_equal(function(*arguments), in_numpy(function, *arguments))


OPERANDS = {"ADD": 1, "SUBTRACT": 1, "MULTIPLY": 1, "DIVIDE": 1, "MAX": 1, "MIN": 1, "ROUND": 0, "ROUND_AWAY": 0}


@settings(max_examples=150)
@given(
    st.sampled_from(["i1", "u1", "i2", "i4", "f2", "f4"]),
    st.sampled_from(["i1", "i2", "i4", "f2", "f4"]),
    st.sampled_from([(1, 1, 1), (3, 5, 7), (9, 9, 24), (1, 2, 700)]),
    st.lists(st.tuples(st.sampled_from(list(OPERANDS)), st.integers(0, 2)), max_size=5),
)
def test_steps_agree_to_the_bit(source_type, result_type, shape, steps):
    random = np.random.default_rng(0)
    source = (random.integers(-600, 600, shape) / 2).astype(np.float32)
    if source_type[0] == "f":
        source.flat[:4] = np.nan, np.inf, -np.inf, 2.0**-20
    values = Calculation(
        source.astype(source_type) if source_type[0] == "f" else source.astype(int).astype(source_type)
    )
    for operation, spread in steps:
        operand = (random.integers(1, 9, [(), shape[-1:], shape][spread]) / 4).astype(values.working_type)
        values.apply(operation, *[operand if spread else float(operand)][: OPERANDS[operation]])
    if values.integer:
        values.apply("ROUND")
    np.testing.assert_array_equal(values.result(np.dtype(result_type)), in_numpy(values.result, np.dtype(result_type)))


@pytest.mark.parametrize("kind", ["i2", "f2"])
def test_tables_and_factors_by_sign_agree(kind):
    random = np.random.default_rng(0)
    entries = random.integers(-9999, 9999, 1025).astype(np.float32)
    values = Calculation(random.integers(-2000, 2000, (9, 9, 24)).astype(kind))
    values.multiply_by_sign(np.arange(24, dtype=values.working_type), 2.0, 1.0, -3.0)
    values.look_up(LookupTable(entries, np.diff(entries, append=entries[-1:]), -2048.0, 4.0, 0.5, -2.0))
    np.testing.assert_array_equal(values.result(), in_numpy(values.result))


def test_without_a_compiler_a_stream_still_runs_and_is_right(tmp_path):
    script = "from rkdiff.execute.software import native; assert native.loops() is None; import rkdiff.__main__"
    command = [sys.executable, "-c", script + " as m; m.main()", "run", "open:c16_h9_w9_oc16_k3"]
    done = subprocess.run(command, env={"PATH": str(tmp_path), "HOME": str(tmp_path)}, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "right" in done.stdout
