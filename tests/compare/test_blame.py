import json
from dataclasses import replace

import pytest

from rkdiff.compare.diff import blame_traces, diff_traces
from rkdiff.compare.results import BREAKS, NO_EFFECT, RISKY
from rkdiff.compare.trial import Executor
from rkdiff.emit.generate import generate
from rkdiff.execute.loader import loaded_trace
from rkdiff.execute.software import SoftwareNpu
from rkdiff.hardware.words import hex_words
from rkdiff.linter import lint
from rkdiff.trace import Origin
from rkdiff.workload.shape import Shape
from tests.support import faults
from tests.support.faults import changed, in_bands, saved, stream

SURF_ADD, LINE_STRIDE = "DPU_SURFACE_ADD.SURF_ADD", "CNA_DMA_CON1.LINE_STRIDE"
GRAINS, UNUSED = "CNA_CONV_CON2.FEATURE_GRAINS", "DPU_BN_ALU_CFG.BN_ALU_OPERAND"


def with_noise(trace):
    return changed(changed(trace, GRAINS, 3), UNUSED, 77)


def found(good, bad, executor=None):
    diff = blame_traces(good, bad, executor or Executor())
    return diff.outcomes[1].numbers.pattern, sorted(cause.field for cause in diff.blame.causes)


def test_three_surface_strides_instead_of_two():
    good = stream("c16_h9_w9_oc48_k3")
    bad = with_noise(changed(good, SURF_ADD, lambda old: old // 2 * 3))
    assert found(good, bad) == ("only channels 0-15 are right", [SURF_ADD])
    ranks = [(difference.field, difference.rank) for difference in diff_traces(good, bad).differences]
    assert ranks == [(SURF_ADD, BREAKS), (GRAINS, RISKY), (UNUSED, NO_EFFECT)]


@pytest.mark.parametrize(("shape", "stride"), [("c8_h8_w8_oc16_k1", 28), ("c3_h9_w9_oc16_k1", 12)])
def test_a_wrong_line_stride(shape, stride):
    good = stream(shape)
    assert found(good, with_noise(changed(good, LINE_STRIDE, stride))) == ("only row 0 is right", [LINE_STRIDE])


def test_weights_packed_kernel_by_kernel():
    good = stream("c64_h8_w8_oc32_k1")
    assert found(good, with_noise(faults.with_weights_kernel_by_kernel(good))) == ("wrong throughout", ["weights"])


def test_a_link_left_set_as_the_vendors_runtime_leaves_it_breaks_nothing():
    good = stream("c16_h8_w8_oc16_k1")
    diff = diff_traces(good, faults.with_link_left_set(good))
    assert [(difference.field, difference.rank) for difference in diff.differences] == [
        ("PC_BASE_ADDRESS.PC_SOURCE_ADDR", NO_EFFECT)
    ]
    assert (diff.outcomes[1].numbers.pattern, diff.outcomes[1].findings) == ("rounding only", [])


def test_two_fields_that_break_only_together_are_both_named():
    good = stream("c16_h8_w8_oc16_k1")
    bad = changed(changed(with_noise(good), "DPU_BS_CFG.BS_BYPASS", 0), "DPU_BS_CFG.BS_RELU_BYPASS", 0)
    assert found(good, bad)[1] == ["DPU_BS_CFG.BS_BYPASS", "DPU_BS_CFG.BS_RELU_BYPASS"]


def test_two_separate_faults_are_both_named():
    good = stream("c16_h9_w9_oc48_k3")
    bad = changed(changed(with_noise(good), SURF_ADD, 52), LINE_STRIDE, 32)
    assert found(good, bad)[1] == [LINE_STRIDE, SURF_ADD]


def test_the_wrong_side_may_be_the_first():
    good = stream("c16_h9_w9_oc48_k3")
    assert [difference.rank for difference in diff_traces(changed(good, SURF_ADD, 52), good).differences] == [BREAKS]


def test_with_another_tiling_the_first_wrong_task_and_its_fault_are_named():
    name, field = "c16_h20_w12_oc16_k3", "CNA_FEATURE_DATA_ADDR.FEATURE_BASE_ADDR"
    diff = blame_traces(stream(name), changed(in_bands(name, 5), field, lambda old: old // 2))
    (cause,) = diff.blame.causes
    assert diff.outcomes[1].numbers.pattern == "wrong from the second tile on"
    assert (diff.blame.first_wrong_task, cause.field, cause.good, cause.bad) == (1, field, 960, 480)


def test_with_another_tiling_an_output_address_that_steps_by_input_rows_is_named():
    name, field = "c16_h20_w12_oc16_k3", "DPU_DST_BASE_ADDR.DST_BASE_ADDR"
    (cause,) = blame_traces(stream(name), changed(in_bands(name, 5), field, lambda old: old // 10 * 12)).blame.causes
    assert (cause.field, cause.good, cause.bad) == (field, 800, 960)


def test_another_tiling_that_is_right_breaks_nothing():
    diff = diff_traces(stream("c16_h20_w12_oc16_k3"), in_bands("c16_h20_w12_oc16_k3", 5))
    assert [outcome.status for outcome in diff.outcomes] == ["right", "right"]
    assert {difference.rank for difference in diff.differences} == {RISKY, NO_EFFECT}


def test_no_mixture_with_a_lint_error_reaches_a_guarded_device(monkeypatch):
    from rkdiff.compare import trial

    device, submitted, attempt = SoftwareNpu(), [], trial.attempt_trace

    def recording(trace, used, inputs):
        submitted.extend([trace] * (used is device))
        return attempt(trace, used, inputs)

    monkeypatch.setattr(trial, "attempt_trace", recording)
    good = stream("c16_h9_w9_oc48_k3")
    diff = blame_traces(good, with_noise(changed(good, SURF_ADD, 156)), Executor(device, guarded=True))
    assert ([cause.field for cause in diff.blame.causes], diff.blame.refused > 0) == ([SURF_ADD], True)
    assert len(submitted) > 1
    assert not any(finding.is_error for trace in submitted for finding in lint(loaded_trace(trace)))


def test_the_command_runs_a_dump_on_the_good_streams_data(rkdiff, tmp_path):
    bad = with_noise(changed(stream("c16_h9_w9_oc48_k3"), SURF_ADD, 156))
    (tmp_path / "mine.txt").write_text("\n".join(hex_words(bad.tasks[0].commands)))
    done = rkdiff("blame", "open:c16_h9_w9_oc48_k3", tmp_path / "mine.txt", "--json")
    assert (done.status, [cause["field"] for cause in json.loads(done.out)["causes"]]) == (1, [SURF_ADD])


def test_the_command_says_when_there_is_nothing_to_blame(rkdiff, tmp_path):
    done = rkdiff("blame", "open:c8_h5_w5_oc8_k1", saved(with_noise(stream("c8_h5_w5_oc8_k1")), tmp_path))
    assert (done.status, "nothing to blame" in done.out, "blind" in done.out) == (0, True, True)


def test_the_command_refuses_a_good_stream_that_is_not_and_an_unrelated_one(rkdiff, tmp_path):
    bad = saved(changed(stream("c8_h5_w5_oc8_k1"), LINE_STRIDE, 16), tmp_path)
    assert "GOOD does not give the right result" in rkdiff("blame", bad, "open:c8_h5_w5_oc8_k1").err
    assert rkdiff("blame", "open:c8_h6_w6_oc8_k1", bad).status == 2


def test_agreeing_with_an_unchecked_stream_is_not_called_right(rkdiff, tmp_path):
    wrong = faults.with_weights_kernel_by_kernel(stream("c16_h9_w9_oc48_k3"))
    wrong = replace(wrong, origin=replace(wrong.origin, shape="", seed=None))
    text = " ".join(rkdiff("diff", saved(wrong, tmp_path, "a"), saved(with_noise(wrong), tmp_path, "b")).out.split())
    assert ("Both give the same result" in text, "right on the" in text) == (True, False)


def test_a_right_b_clears_nothing_in_an_a_that_was_not_checked():
    good = stream("c16_h9_w9_oc48_k3")
    other = changed(generate(Shape.parse("c16_h9_w9_oc48_k3"), seed=1), LINE_STRIDE, 32)
    diff = diff_traces(changed(replace(other, origin=Origin()), UNUSED, 77), good)
    assert [outcome.status for outcome in diff.outcomes] == ["unchecked", "right"]
    assert NO_EFFECT not in {difference.rank for difference in diff.differences}


def test_streams_without_a_reference_are_held_to_the_first():
    good = stream("c16_h9_w9_oc48_k3")
    good = replace(good, origin=replace(good.origin, shape="", seed=None))
    assert found(good, changed(good, SURF_ADD, 156)) == ("only channels 0-15 are right", [SURF_ADD])
