from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rkdiff.capture.shipped import shipped_shapes
from rkdiff.compare.streams import compare_streams
from rkdiff.decode.family import register_state
from rkdiff.errors import RkdiffError
from rkdiff.hardware.rules_ng import read_schema
from rkdiff.sources import open_source
from rkdiff.trace import Job
from tests.support.faults import changed, in_bands, stream, with_weights_kernel_by_kernel, with_words, without_register

SMALL = stream("c16_h9_w9_oc16_k3")
SUBJECTS = [
    SMALL,
    stream("c8_h9_w9_oc8_k3_p1_bias_relu"),
    open_source("vendor:c3_h224_w224_oc32_k3"),
    open_source("vendor:c256_h28_w28_oc256_k3_g256"),
]


def named(comparison):
    return [(difference.field, difference.kind) for difference in comparison.differences]


def kinds(comparison):
    return [remark.kind for remark in comparison.remarks]


@pytest.mark.parametrize("shape", shipped_shapes(), ids=str)
def test_the_open_stream_is_identical_to_the_shipped_one(shape):
    comparison = compare_streams(open_source(f"vendor:{shape}"), open_source(f"open:{shape}"))
    assert (comparison.identical, comparison.match_percent) == (True, 100)
    assert [buffer.status for buffer in comparison.buffers] == ["equal"]


@settings(max_examples=300)
@given(st.data())
def test_a_change_of_any_one_field_is_named_and_nothing_else(data):
    trace = SUBJECTS[data.draw(st.integers(0, len(SUBJECTS) - 1))]
    state = register_state(trace)
    task = data.draw(st.integers(0, len(state) - 1))
    registers = [register for register in state.registers if state.in_effect(register.name)[task]]
    fields = {field.full_name: field for register in registers for field in register.fields if not field.is_address}
    if len(state) > 1:
        # Starting other blocks also changes which register group the later tasks inherit from.
        del fields["PC_OPERATION_ENABLE.RESERVED_0"]
    name = data.draw(st.sampled_from(sorted(fields)))
    flipped = data.draw(st.integers(1, fields[name].limit))
    comparison = compare_streams(trace, changed(trace, name, lambda old: old ^ flipped, [task]))
    (difference,) = comparison.differences
    assert (difference.field, difference.pairs, difference.a ^ difference.b) == (name, [(task, task)], flipped)
    assert not comparison.identical
    assert comparison.match_percent < 100


@pytest.mark.parametrize("ours", SUBJECTS, ids=lambda trace: trace.origin.shape)
def test_skipping_alike_registers_changes_no_result(ours, monkeypatch):
    def results():
        others = [*SUBJECTS, changed(ours, "CNA_CONV_CON2.FEATURE_GRAINS", lambda old: old + 1, [0])]
        comparisons = [compare_streams(ours, theirs) for theirs in others]
        return [(found.differences, found.agreements, found.match_percent) for found in comparisons]

    quick = results()
    monkeypatch.setattr("rkdiff.compare.fields._alike_throughout", lambda *_: {})
    assert quick == results()


def test_a_buffer_of_the_same_name_is_the_same_whatever_role_it_is_given():
    trace = SUBJECTS[1]
    tensors = tuple(replace(tensor, role="constant") if tensor.role == "bias" else tensor for tensor in trace.tensors)
    assert tensors != trace.tensors
    assert named(compare_streams(trace, replace(trace, tensors=tensors))) == []


def test_a_difference_that_repeats_is_one_row():
    (difference,) = compare_streams(SUBJECTS[2], changed(SUBJECTS[2], "CNA_CBUF_CON0.DATA_BANK", 4)).differences
    assert difference.variants == ((11, 4, tuple((task, task) for task in range(5))),)


def test_not_written_is_told_from_written_differently():
    lacking = without_register(SMALL, "DPU_SURFACE_ADD")
    assert named(compare_streams(SMALL, lacking)) == [("DPU_SURFACE_ADD.SURF_ADD", "only_a")]
    (difference,) = compare_streams(lacking, SMALL).differences
    assert (difference.kind, difference.a, difference.b) == ("only_b", None, 104)


def test_zeros_that_a_dump_leaves_out_are_no_difference():
    lacking = without_register(SMALL, "CNA_PAD_CON0")
    assert named(compare_streams(SMALL, lacking)) == [("CNA_PAD_CON0", "only_a")]
    assert compare_streams(SMALL, replace(lacking, omits_zeros=True)).identical


def test_another_order_of_words_is_no_field_difference():
    def swap(words):
        words[[7, 8]] = words[[8, 7]]
        return words

    comparison = compare_streams(SMALL, with_words(SMALL, 0, swap))
    assert (named(comparison), kinds(comparison), comparison.identical) == ([], ["word_order"], False)


def test_another_order_of_tiles_is_no_field_difference():
    bands = in_bands("c16_h12_w9_oc16_k1", 5)
    comparison = compare_streams(bands, replace(bands, jobs=bands.jobs[::-1]))
    assert (named(comparison), kinds(comparison)) == ([], ["task_order"])


def test_a_buffer_that_lies_elsewhere_is_identical_but_a_wrong_offset_in_a_tensor_is_not():
    field, trace = "CNA_FEATURE_DATA_ADDR.FEATURE_BASE_ADDR", SUBJECTS[2]
    moved = changed(trace, field, lambda old: old + 4096)
    comparison = compare_streams(trace, replace(moved, tensors=()))
    assert (comparison.identical, kinds(comparison)) == (True, ["address"])
    assert named(compare_streams(trace, moved)) == [(field, "value")]
    assert named(compare_streams(trace, replace(changed(moved, field, 4096, [3]), tensors=()))) == [(field, "value")]


def test_three_tiles_against_fourteen_pair_by_their_rows():
    ours = changed(in_bands("c128_h56_w56_oc128_k1", 4), "CNA_CONV_CON3.CONV_X_STRIDE", 2)
    comparison = compare_streams(open_source("vendor:c128_h56_w56_oc128_k1"), ours)
    assert [first for first, _ in comparison.pairs] == [0] * 6 + [1] * 6 + [2] * 2
    tiled = {difference.field: difference.from_tiling for difference in comparison.differences}
    assert (tiled["DPU_DATA_CUBE_HEIGHT.HEIGHT"], tiled["CNA_CONV_CON3.CONV_X_STRIDE"]) == (True, False)
    assert "tiling" in kinds(comparison)


def test_tiles_computed_in_one_scratch_buffer_are_placed_by_their_order():
    scratch = changed(in_bands("c128_h56_w56_oc128_k1", 4), "DPU_DST_BASE_ADDR.DST_BASE_ADDR", 0)
    comparison = compare_streams(open_source("vendor:c128_h56_w56_oc128_k1"), replace(scratch, tensors=()))
    assert [first for first, _ in comparison.pairs] == [0] * 6 + [1] * 6 + [2] * 2
    assert any("inferred" in remark.message for remark in comparison.remarks)


def test_weights_packed_in_another_order_are_told_from_other_weights():
    trace = stream("c64_h4_w4_oc32_k1")
    comparison = compare_streams(trace, with_weights_kernel_by_kernel(trace))
    assert (comparison.buffers[0].status, comparison.identical) == ("repacked", False)
    other = replace(trace, buffers=tuple(replace(b, data=b.data and b"\1" * len(b.data)) for b in trace.buffers))
    assert compare_streams(trace, other).buffers[0].status == "different"


def test_a_descriptor_is_compared_too():
    other = replace(SMALL, jobs=(Job((replace(SMALL.tasks[0], interrupt_mask=0),)),))
    assert named(compare_streams(SMALL, other)) == [("TASK.INTERRUPT_MASK", "value")]


def test_a_users_schema_names_the_fields_and_its_gaps_stay_visible(tmp_path):
    (tmp_path / "mine.xml").write_text(
        '<database><domain name="CNA"><reg32 offset="0x1040" name="BANKS">'
        '<bitfield name="FEATURES" low="0" high="3"/></reg32></domain></database>'
    )
    other = changed(changed(SMALL, "CNA_CBUF_CON0.DATA_BANK", 4), "CNA_CBUF_CON0.WEIGHT_BANK", 8)
    fields = [name for name, _ in named(compare_streams(SMALL, other, read_schema(tmp_path / "mine.xml")))]
    assert fields == ["CNA_BANKS.FEATURES", "CNA_BANKS.BITS_31_4"]


def test_streams_of_unlike_chips_are_refused():
    with pytest.raises(RkdiffError, match="whose registers differ"):
        compare_streams(SMALL, replace(SMALL, origin=replace(SMALL.origin, chip="rk3568")))
