import pkgutil

import numpy as np
import pytest

import rkdiff

NAME, SURF_ADD = "vendor:c16_h9_w9_oc16_k3", "DPU_SURFACE_ADD.SURF_ADD"


def test_a_field_is_changed_saved_found_and_linted(tmp_path):
    rkdiff.save(rkdiff.set_field(NAME, "CNA_DMA_CON1.LINE_STRIDE", 32), tmp_path / "bad.rktrace")
    result = rkdiff.diff(NAME, tmp_path / "bad.rktrace")
    assert result.differences == (rkdiff.FieldDifference("CNA_DMA_CON1.LINE_STRIDE", 36, 32, "breaks the result"),)
    assert (result.identical, result.as_json()["identical"]) == (False, False)
    assert "CNA_DMA_CON1.LINE_STRIDE" in [finding.field for finding in rkdiff.lint(tmp_path / "bad.rktrace")]


def test_run_takes_and_gives_logical_arrays():
    result = rkdiff.run(NAME, [np.zeros((1, 16, 9, 9))])
    assert (result.status, result.outputs["output"].shape, result.outputs["output"].any()) == (
        "right",
        (1, 16, 7, 7),
        False,
    )


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: rkdiff.set_field(NAME, SURF_ADD, 2**40), "does not fit"),
        (lambda: rkdiff.set_field(NAME, SURF_ADD, 1, tasks=[1]), "tasks from 0 to 0"),
        (lambda: rkdiff.get_field(NAME, "NO.SUCH"), "no field NO.SUCH"),
        (lambda: rkdiff.run(NAME, [np.zeros(3)]), "takes a list of arrays"),
    ],
)
def test_misuse_is_an_rkdiff_error(call, cause):
    with pytest.raises(rkdiff.RkdiffError, match=cause):
        call()


def test_no_subpackage_hides_a_public_name():
    assert {module.name for module in pkgutil.iter_modules(rkdiff.__path__)} & set(rkdiff.__all__) == set()
