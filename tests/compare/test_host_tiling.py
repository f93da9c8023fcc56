"""Programs that tile on the host are judged by the values that their tasks give."""

from dataclasses import replace

import numpy as np
import pytest

import rkdiff
from rkdiff.compare.diff import diff_traces
from rkdiff.compare.expectation import expectation_of
from rkdiff.compare.programs.folder import with_left_outputs, write_operands
from rkdiff.layout.quantise import Quantisation, Scales
from rkdiff.report.verdict import verdict
from rkdiff.trace import Failure, Job
from rkdiff.workload import operands
from rkdiff.workload.shape import Shape
from tests.support.faults import changed, stream
from tests.support.host_tiling import capture_of, host_result, host_tiles

NAME = "c16_h11_w9_oc64_k3_bias"
SURF_ADD, OUTPUT = "DPU_SURFACE_ADD.SURF_ADD", "DPU_DST_BASE_ADDR.DST_BASE_ADDR"


def tiles(name=NAME, **faults):
    return host_tiles(name, 4, 32, **faults)


def judged(program, name=NAME):
    diff = diff_traces(stream(name), program)
    return diff.status, verdict(diff).text.split(". ")[0]


def with_field(parts, field, value, only=None):
    return [
        tile._replace(stream=changed(tile.stream, field, value)) if only in (None, number) else tile
        for number, tile in enumerate(parts)
    ]


def with_buffer_of(tile, other, role):
    (data,) = (buffer.data for buffer in other.stream.buffers if buffer.role == role)
    buffers = (replace(each, data=data) if each.role == role else each for each in tile.stream.buffers)
    return tile._replace(stream=replace(tile.stream, buffers=tuple(buffers)))


def truncated(array):
    return (array.astype(np.float16).view(np.uint16) & 0xFFE0).view(np.float16).astype(np.float32)


def leaving(program, result, folder):
    np.save(folder / "output.npy", result)
    return with_left_outputs(program, folder, expectation_of(stream(NAME)), stream(NAME).tensors_of("output"))


@pytest.mark.parametrize("name", [NAME, "c3_h12_w9_oc40_k3", "c16_h15_w9_oc32_k3_s2_relu"])
def test_a_right_program_is_right_as_far_as_its_tasks_go(name):
    status, sentence = judged(capture_of(tiles(name)), name)
    assert (status, sentence.endswith("how the host assembles it was not checked")) == ("right", True)


def test_tiles_that_are_zero_throughout_take_the_places_that_are_left(monkeypatch):
    name, seeded = "c16_h11_w9_oc96_k3", operands.seeded_weights

    def with_dead_kernels(*arguments):
        weights = seeded(*arguments).copy()
        weights[32:64] = 0
        return weights

    monkeypatch.setattr(operands, "seeded_weights", with_dead_kernels)
    parts = tiles(name)
    assert judged(capture_of(parts), name)[0] == "right"
    assert "never computed" in judged(capture_of([parts[0], *parts[2:]]), name)[1]


def test_kernels_that_pad_a_group_are_no_fault_of_the_weights():
    name = "c64_h3_w3_oc24_k1"
    padded = host_tiles(
        "c64_h3_w3_oc32_k1",
        3,
        32,
        weights=lambda _: np.pad(operands.seeded_weights(Shape.parse(name)), ((0, 8), (0, 0), (0, 0), (0, 0))),
    )
    diff = diff_traces(stream(name), capture_of(padded))
    assert (diff.status, [buffer.differs for buffer in diff.comparison.buffers if buffer.role == "weights"]) == (
        "right",
        [False],
    )


def test_an_int8_program_is_judged_by_its_own_scales():
    name = "c32_h10_w6_oc64_k1_int8"
    scales = Scales({"input": (Quantisation(0.01, 7),), "output": (Quantisation(0.03, -5),)})
    diff = diff_traces(stream(name), capture_of(tiles(name, scales=scales)))
    assert (diff.status, "zero point of -5" in diff.outcomes[1].remark) == ("right", True)
    flipped = capture_of(tiles(name, scales=scales, input=lambda array: array[:, ::-1]))
    assert judged(flipped, name)[0] == "wrong"


@pytest.mark.parametrize(
    ("faults", "words"),
    [
        ({"weights": lambda array: array.swapaxes(2, 3)}, "rows and columns of each kernel swapped"),
        ({"weights": lambda array: array.reshape(64, 3, 3, 16).transpose(0, 3, 1, 2)}, "for OHWI, and it is OIHW"),
        ({"weights": np.zeros_like}, "its weights are all zero"),
        ({"input": lambda array: array[:, ::-1]}, "channels in reverse order"),
        ({"input": lambda array: array.reshape(1, 11, 9, 16).transpose(0, 3, 1, 2)}, "as if its array were NHWC"),
        ({"input": truncated}, "its input is in the right place, but rounded more coarsely"),
        ({"weights": truncated}, "its weights are in the right place, but rounded more coarsely"),
        ({"bias": np.zeros_like}, "the bias is missing or all zero"),
    ],
)
def test_a_mispacked_operand_is_named_in_the_first_sentence(faults, words):
    status, sentence = judged(capture_of(tiles(**faults)))
    assert (status, words in sentence) == ("wrong", True), sentence


@pytest.mark.parametrize(
    ("field", "value"),
    [
        (SURF_ADD, lambda old: old // 2),
        ("CNA_DMA_CON1.LINE_STRIDE", 9),
        ("CNA_DMA_CON2.SURF_STRIDE", 45),
        ("DPU_BS_CFG.BS_RELU_BYPASS", 0),
    ],
)
def test_a_wrong_field_is_named_in_the_first_sentence(field, value):
    status, sentence = judged(capture_of(with_field(tiles(), field, value)))
    assert (status, f"{field} is" in sentence) == ("wrong", True), sentence


def test_missing_and_repeated_work_is_named_with_its_task():
    parts = tiles()
    assert "row 8 of channels 32-63 is never computed" in judged(capture_of(parts[:-1]))[1]
    stale = [with_buffer_of(tile, parts[0], "input") if number == 2 else tile for number, tile in enumerate(parts)]
    assert "task 2 reads the same input as task 0" in judged(capture_of(stale))[1]


def test_a_tile_without_its_halo_is_named():
    short = [*host_tiles(NAME, 3, 64)[:1], *host_tiles(NAME, 4, 64)[1:]]
    assert judged(capture_of(short))[1].endswith("as when its input lacks the halo")


def test_weights_in_place_of_the_input_are_named():
    parts = tiles()
    (weights,) = (buffer.data for buffer in parts[0].stream.buffers if buffer.role == "weights")
    buffers = (replace(each, data=weights) if each.role == "input" else each for each in parts[0].stream.buffers)
    parts[0] = parts[0]._replace(stream=replace(parts[0].stream, buffers=tuple(buffers)))
    assert "the input address of task 0 points at the weights" in judged(capture_of(parts))[1]


@pytest.mark.parametrize(("field", "value", "only"), [(SURF_ADD, lambda old: old + 6, None), (OUTPUT, 64, 3)])
def test_right_values_in_an_odd_place_are_not_called_right(field, value, only, tmp_path):
    parts = with_field(tiles(), field, value, only)
    assert judged(capture_of(parts))[0] == "unchecked"
    lead = SURF_ADD if field == SURF_ADD else "task 3 alone writes to another output address"
    failed = replace(capture_of(parts), failure=Failure("exit 1"))
    for program in failed, leaving(capture_of(parts), host_result(NAME, parts, tiles()), tmp_path):
        status, sentence = judged(program)
        assert (status, lead in sentence) == ("wrong", True), sentence


def test_the_output_that_a_program_leaves_checks_the_host_too(tmp_path):
    parts = tiles()
    program, result = capture_of(parts), host_result(NAME, parts)
    assert judged(leaving(program, result, tmp_path)) == (
        "right",
        "B gives the right result on the software NPU, as A does",
    )
    status, sentence = judged(leaving(program, np.roll(result, 32, axis=1), tmp_path))
    assert (status, sentence.endswith("how the host unpacks or assembles them")) == ("wrong", True)


def test_a_right_output_does_not_excuse_a_job_that_was_not_finished(tmp_path):
    parts = tiles()
    unknown_mode = capture_of([*parts, *with_field(parts[:1], "CNA_CONV_CON1.CONV_MODE", 1)])
    status, sentence = judged(leaving(unknown_mode, host_result(NAME, parts), tmp_path))
    assert (status, "CONV_MODE" in sentence) == ("unchecked", True)


def test_the_folder_holds_each_operand_as_an_array_and_raw(tmp_path):
    name = "matmul_m4_k32_n16"
    write_operands(tmp_path, expectation_of(rkdiff.load(f"open:{name}")))
    left, right = (np.fromfile(tmp_path / f"{matrix}.f16", "<f2").astype(np.float32) for matrix in "ab")
    product = rkdiff.run(f"open:{name}").outputs["output"][0, :, :, 0].T
    np.testing.assert_allclose(left.reshape(4, 32) @ right.reshape(32, 16), product, atol=0.005)
    np.testing.assert_array_equal(np.load(tmp_path / "weights.npy"), rkdiff.seeded_operands(name).weights)


def test_words_that_are_fetched_after_the_start_word_do_not_change_the_task():
    parts = tiles()
    (task,), (last,) = parts[0].stream.tasks, parts[-1].stream.tasks
    longer = replace(task, commands=task.commands + last.commands[:160])
    parts[0] = parts[0]._replace(stream=replace(parts[0].stream, jobs=(Job((longer,)),)))
    assert rkdiff.get_field(capture_of(parts), "CNA_DATA_SIZE0.DATAIN_HEIGHT")[0] == 6
    assert judged(capture_of(parts))[0] == "right"


def test_a_failing_exit_status_is_in_the_headline():
    status, sentence = judged(replace(capture_of(tiles()), failure=Failure("exit 3")))
    assert (status, sentence.startswith("B's program ended with exit 3")) == ("wrong", True)
