import pickle
import subprocess
import sys

import numpy as np
import pytest

from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import RK3588
from rkdiff.hardware.dtype import BFLOAT16, DTYPES, FLOAT16, INT4, INT8, dtype_named
from rkdiff.hardware.shipped_schemas import schema_of


@pytest.mark.parametrize(("dtype", "atom", "direct", "depthwise"), [(FLOAT16, 8, 16, 32), (INT8, 16, 32, 64)], ids=str)
def test_groups_follow_from_the_chip_and_the_type(dtype, atom, direct, depthwise):
    assert RK3588.atom_channels(dtype) == atom
    assert (RK3588.kernel_group(dtype), RK3588.kernel_group(dtype, depthwise=True)) == (direct, depthwise)


def test_every_type_has_a_precision_code_in_the_schema():
    enums = schema_of(RK3588).enums
    assert {dtype.precision for dtype in DTYPES.values()} == {*enums["precision"], *enums["cna_precision"]}


def test_int4_takes_half_a_byte():
    assert (INT4.size(3), INT4.count(16)) == (2, 32)


def test_bfloat16_keeps_eight_significant_bits():
    assert np.array([257, 258], np.float32).astype(BFLOAT16.numpy).astype(np.float32).tolist() == [256, 258]


def test_a_type_is_the_same_object_after_pickling():
    assert pickle.loads(pickle.dumps(FLOAT16)) is FLOAT16


def test_an_unknown_type_is_refused_by_name():
    with pytest.raises(RkdiffError, match="no number type 'float8'"):
        dtype_named("float8")


def test_the_first_command_imports_no_library_that_it_does_not_need(tmp_path):
    code = (
        "import sys; from rkdiff.cli.main import run;"
        "status = run(['diff', 'c128_h56_w56_oc128_k1', '--html', 'report.html']);"
        "print(status, {'ml_dtypes', 'pebble', 'onnx', 'onnxruntime', 'pandas'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1] == "0 set()"
