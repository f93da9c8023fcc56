"""Images with more than 8 bits a pixel are scaled or refused, and never clipped to white."""

import numpy as np
import pytest

from rkdiff.workload.input_spec import InputSpec
from rkdiff.workload.inputs import read_inputs

Image = pytest.importorskip("PIL.Image")
GREYS = np.arange(96, dtype=np.uint8).reshape(8, 12) * 2


@pytest.mark.parametrize(
    ("name", "pixels"), [("deep.png", GREYS.astype(np.uint16) * 257), ("float.tiff", GREYS / np.float32(255))]
)
def test_a_deep_image_reads_as_its_8_bit_copy(name, pixels, tmp_path):
    Image.fromarray(pixels).save(tmp_path / name)
    values = read_inputs([InputSpec("x", (1, 3, 8, 12))], [str(tmp_path / name)])["x"]
    np.testing.assert_allclose(values[0, 1], GREYS / 255, atol=1e-6)


def test_floats_whose_white_is_unknown_are_refused(rkdiff, tmp_path):
    Image.fromarray(GREYS.astype(np.float32)).save(tmp_path / "wide.tiff")
    done = rkdiff("run", "open:c3_h8_w12_oc8_k1", "--input", tmp_path / "wide.tiff")
    assert (done.status, "wide.tiff" in done.err, "span [0, 190]" in done.err) == (2, True, True)
