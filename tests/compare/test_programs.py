"""A user's own generator against a right stream, as `diff SHAPE -- COMMAND` compares them."""

from dataclasses import replace

import numpy as np
import pytest

import rkdiff
from rkdiff.compare.diff import diff_traces
from rkdiff.compare.results import BREAKS
from rkdiff.emit.generate import generate
from rkdiff.execute import values
from rkdiff.execute.loader import loaded_trace
from rkdiff.layout import features
from rkdiff.report.verdict import verdict
from rkdiff.trace import Origin
from rkdiff.workload.shape import Shape
from tests.support import faults
from tests.support.faults import changed, in_bands, stream

SHAPE = "c16_h9_w9_oc48_k3"
INPUT, OUTPUT = "CNA_FEATURE_DATA_ADDR.FEATURE_BASE_ADDR", "DPU_DST_BASE_ADDR.DST_BASE_ADDR"
UNCHECKED_PACKING = "how it packs its data was not checked"
ONLY_ITS_WORDS = (False, "unchecked", [])
"""The verdict on a program with data of its own whose words are right."""


def with_data(trace, role, change):
    buffers = (replace(each, data=change(each.data)) if each.role == role else each for each in trace.buffers)
    return replace(trace, buffers=tuple(buffers))


def captured(trace, seed=0):
    """As a capture of a program has it: with an input, and with no word on shapes or tensors."""
    given = rkdiff.seeded_operands(trace.origin.shape, seed=seed).input
    (tensor,) = trace.tensors_of("input")
    trace = with_data(loaded_trace(trace), "input", lambda _: features.pack(values.encode(given, tensor), tensor))
    jobs = tuple(replace(job, tasks=tuple(replace(task, op=None) for task in job.tasks)) for job in trace.jobs)
    return replace(trace, origin=Origin(kind="program"), jobs=jobs, tensors=(), ops=())


def own(name=SHAPE):
    return captured(generate(Shape.parse(name), seed=7), seed=7)


def judged(program, name=SHAPE):
    diff = diff_traces(stream(name), program)
    return diff.passes, diff.outcomes[1].status, [cause.field for cause in diff.blame.causes] if diff.blame else []


def text_of(program, name=SHAPE):
    return verdict(diff_traces(stream(name), program)).text


@pytest.mark.parametrize(
    "name", [SHAPE, "c3_h9_w9_oc16_k3", "c3_h9_w9_oc16_k3_int8", "b2_c10_h5_w5_oc8_k1_bias", "c32_h6_w6_oc32_k3_g4"]
)
def test_with_the_seeded_operands_a_right_program_has_nothing_left_unchecked(name):
    program = captured(stream(name))
    assert (judged(program, name), text_of(program, name)) == ((True, "right", []), "Nothing differs.")


def test_with_data_of_its_own_the_verdict_does_not_vouch_for_the_packing():
    assert (judged(own()), UNCHECKED_PACKING in text_of(own())) == (ONLY_ITS_WORDS, True)


def test_an_input_left_in_nchw_order_is_the_cause():
    plain = rkdiff.seeded_operands(SHAPE).input.astype(np.float16).tobytes()
    assert judged(with_data(captured(stream(SHAPE)), "input", lambda _: plain)) == (False, "wrong", ["input"])


def test_weights_in_another_order_or_cut_short_are_the_cause():
    cut = with_data(stream(SHAPE), "weights", lambda data: data[: len(data) // 2])
    for trace in (faults.with_weights_kernel_by_kernel(stream(SHAPE)), cut):
        assert judged(captured(trace)) == (False, "wrong", ["weights"])


def test_a_bias_of_its_own_beside_seeded_operands_is_wrong():
    name = f"{SHAPE}_bias"
    program = with_data(captured(stream(name)), "bias", lambda _: np.arange(48, dtype="<f4").tobytes())
    assert (judged(program, name), "the bias is wrong" in text_of(program, name)) == ((False, "wrong", ["bias"]), True)


@pytest.mark.parametrize("field", [INPUT, OUTPUT, "CNA_DCOMP_ADDR0.DECOMPRESS_ADDR0"])
def test_data_need_not_lie_at_the_start_of_its_buffer(field):
    roomy = replace(own(), buffers=tuple(replace(each, size=each.size + 256, arena="") for each in own().buffers))
    diff = diff_traces(stream(SHAPE), changed(roomy, field, 256))
    assert (diff.comparison.same_words, diff.outcomes[1].matches, diff.blame) == (True, True, None)


def test_running_it_all_again_changes_nothing():
    program = captured(stream(SHAPE))
    assert judged(replace(program, jobs=program.jobs * 3)) == (True, "right", [])
    assert judged(replace(own(), jobs=own().jobs * 3)) == ONLY_ITS_WORDS


def test_equal_tiles_through_one_scratch_buffer_are_not_taken_for_repeats():
    name = "c16_h8_w8_oc16_k1"
    program = changed(changed(captured(in_bands(name, 4), seed=7), INPUT, 0), OUTPUT, 0)
    diff = diff_traces(stream(name), with_data(program, "weights", lambda data: bytes(len(data))))
    assert (len(diff.traces[1].jobs), diff.comparison.b.is_assembled, diff.outcomes[1].is_bad) == (2, True, False)
    assert verdict(diff).text.startswith("B's result was not checked")


def test_one_chain_that_never_advances_its_output_is_a_fault():
    name = "b2_c16_h8_w8_oc16_k1"
    diff = diff_traces(stream(name), changed(own(name), OUTPUT, 0))
    assert [(found.field, found.rank) for found in diff.differences] == [(OUTPUT, BREAKS)]


def test_a_missing_last_tile_is_a_gap():
    whole = captured(in_bands(SHAPE, 3))
    diff = diff_traces(stream(SHAPE), replace(whole, jobs=whole.jobs[:-1]))
    assert (diff.outcomes[1].summary, diff.blame.has_gap) == ("row 6 is never written", True)


def test_a_wrong_surface_stride_is_the_only_cause():
    field = "DPU_DST_SURF_STRIDE.DST_SURF_STRIDE"
    assert judged(changed(own(), field, 56)) == (False, "wrong", [field])


@pytest.mark.parametrize("name", [f"{SHAPE}_int8", "c3_h9_w9_oc16_k3_int8"])
def test_fields_that_follow_from_a_programs_own_scales_say_so(name):
    diff = diff_traces(stream(name), own(name))
    assert diff.outcomes[1].status == "unchecked"
    assert {"int8 scales" in found.note for found in diff.differences} == {True}
