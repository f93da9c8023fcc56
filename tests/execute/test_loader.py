"""What librknnrt 1.6.0 was seen to submit. test_against_runtime.py holds the load step to the library itself."""

from dataclasses import replace

import numpy as np
import pytest

from rkdiff.capture.rknn import read_rknn
from rkdiff.decode.edit import Edit, with_edits
from rkdiff.decode.view import TraceView
from rkdiff.emit.generate import generate
from rkdiff.execute.loader import loaded_trace, submitted_like, submitted_trace
from rkdiff.execute.runner import run_trace
from rkdiff.execute.session import Session
from rkdiff.execute.software import SoftwareNpu
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.trace import Job
from rkdiff.workload.shape import Shape

FIVE = ("CNA_DATA_SIZE0", "CNA_DMA_CON1", "CNA_DMA_CON2", "CNA_CVT_CON0", "CNA_CVT_CON5")


def registers(trace, *names, task=-1):
    state = TraceView(trace).state
    return [int(state.values[task, state.columns[name]]) for name in names]


def built(name, chip="rk3588"):
    pytest.importorskip("onnx")
    from tests.support.runtime_cases import built

    return read_rknn(built(name, chip))


@pytest.mark.parametrize(
    ("shape", "submitted"),
    [
        ("c3_h9_w9_oc8_k3", [0x100009, 0x10, 0x80, 0x1, 0xFFF]),
        ("c3_h9_w9_oc8_k3_int8", [0x100009, 0x10, 0x80, 0x9, 0xFFF]),
        ("c1_h107_w101_oc20_k1", [0x68006B, 0x68, 0x2B10, 0x1, 0xFFFF]),
        ("c4_h62_w115_oc32_k7_bias_int8", [0x80003E, 0x80, 0x1E80, 0x9, 0xFFFF]),
        ("c1_h10_w200_oc40_k3_p1_bias", [0xC8000A, 0xC8, 0x708, 0x1, 0xFFFF]),
    ],
)
def test_a_packed_input_gets_five_registers_and_no_other(shape, submitted):
    compiled = generate(Shape.parse(shape))
    assert registers(loaded_trace(compiled), *FIVE) == submitted
    before, after = (TraceView(trace).state for trace in (compiled, loaded_trace(compiled)))
    assert {before.registers[column].name for column in np.nonzero(before.values != after.values)[1]} <= set(FIVE)


def test_a_planar_input_is_submitted_with_the_compilers_words():
    compiled = generate(Shape.parse("c16_h9_w9_oc16_k3"))
    assert submitted_trace(compiled).tasks == compiled.tasks


@pytest.mark.parametrize(
    "name", ["CNA_DATA_SIZE0.DATAIN_WIDTH", "CNA_DMA_CON1.LINE_STRIDE", "CNA_CVT_CON5.PER_CHANNEL_CVT_EN"]
)
def test_loading_hides_no_wrong_value(name):
    wrong = with_edits(generate(Shape.parse("c3_h9_w9_oc8_k3")), [Edit(0, schema_of().field(name), 7)])
    assert TraceView(loaded_trace(wrong))[name].tolist() == [7]


def test_strips_of_a_wide_input_get_their_own_pitch(vendor):
    names = "CNA_DATA_SIZE0", "CNA_DMA_CON1", "CNA_DMA_CON2", "CNA_CBUF_CON1"
    loaded = loaded_trace(built("c3_h20_w2501_oc8_k3_p1").schedule(1))
    assert registers(loaded, *names, task=1) == [0x1D80014, 0x1D8, 0x2308, 0x24E0]


def test_the_host_pads_rows_with_the_zero_point_in_place_of_the_input_op():
    compiled = generate(Shape.parse("c3_h9_w9_oc8_k3_p1_int8"))
    assert [compiled.ops[task.op].type for task in compiled.tasks] == ["InputOperator", "Conv"]
    assert [task.op for task in submitted_trace(compiled).tasks] == [compiled.tasks[1].op]
    image = replace(compiled.tensors_of("input")[0], zero_points=(-16,))
    with Session(replace(compiled, tensors=(image,))) as session:
        session.write_raw(image.name, np.ones(image.shape, np.int8))
        row = np.frombuffer(session.read_bytes(image.buffer, 0, 16 * 3), np.int8)
    assert row.tolist() == [1] * 27 + [-16] * 21


def test_uint8_pixels_are_normalised_by_the_converter():
    compiled = generate(Shape.parse("c3_h10_w13_oc8_k3_int8"))
    image = replace(compiled.tensors_of("input")[0], scales=(0.01831812784075737,), zero_points=(-16,))
    compiled, pixels = replace(compiled, tensors=(image,)), {image.name: ((120, 110, 100), (58, 57, 59), False)}
    submitted = submitted_trace(compiled, pixels=pixels)
    converter = [0xF3CF0, 0x787AFF7F, 0x7A97FF87, 0x766FFF93, 0x10000]
    assert registers(submitted, *(f"CNA_CVT_CON{number}" for number in range(5))) == converter
    for capture in (submitted, submitted_trace(compiled)):
        assert submitted_like(compiled, capture, pixels) == capture


def outline(trace):
    """For each job: its flags, its cores and its ops."""
    ops = (",".join(map(str, dict.fromkeys(task.op for task in job.tasks))) for job in trace.jobs)
    return " ".join(f"{job.flags}x{job.cores}:{listed}" for job, listed in zip(trace.jobs, ops, strict=True))


@pytest.mark.parametrize(
    ("network", "cores", "jobs"),
    [
        ("tables int8", 1, "1x1:1,2,3 5x1:4,5"),
        ("tables int8", 3, "1x1:1,2,3 5x3:4,5"),
        ("cpu ops", 1, "5x1:1,2 1x1:4 5x1:6"),
        ("gated", 1, "5x1:1,2,3 1x1:4 5x1:5,6,7,8,9 1x1:10"),
        ("gated", 2, "5x2:1,2 5x1:3 1x1:4 5x1:5 5x2:6,7 5x1:8,9 1x1:10"),
        ("two inputs", 3, "5x3:2,3 5x3:4 1x1:5 5x3:7 5x1:8,9"),
    ],
)
def test_jobs_end_at_tables_cpu_ops_barriers_and_changes_of_cores(vendor, network, cores, jobs):
    compiled = built(network)
    assert outline(submitted_trace(compiled, cores)) == jobs

    class Recording(SoftwareNpu):
        def submit(self, chains, flags=None):
            seen.append((flags, len(chains)))
            super().submit(chains, flags)

    seen = []
    run_trace(compiled, Recording(), cores=cores)
    assert seen == [(job.flags, job.cores) for job in submitted_trace(compiled, cores).jobs]


def test_on_the_rk3568_a_table_takes_ping_pong_from_its_whole_job(vendor):
    assert outline(submitted_trace(built("gated", "rk3568"))) == "1x1:1,2,3,4,5,6,7,8,9 5x1:11"
    assert outline(submitted_trace(built("two inputs", "rk3568"))) == "1x1:2,3,4,5,6 5x1:8"


@pytest.mark.parametrize(
    ("shape", "converter"),
    [("c3_h9_w9_oc8_k3", 0), ("c3_h9_w9_oc8_k3_int8", 0x8), ("c4_h9_w12_oc8_k3", 0), ("c4_h9_w10_oc8_k3", 0xA)],
)
def test_on_the_rk3568_the_converter_is_left_off_and_neutral(vendor, shape, converter):
    loaded = loaded_trace(built(shape, "rk3568"))
    assert registers(loaded, "CNA_CVT_CON0", "CNA_CVT_CON1", task=0) == [converter, 0x10000]


def test_the_tasks_that_a_capture_ran_to_convert_an_output_are_expected(vendor):
    compiled = built("c3_h9_w9_oc8_k3_int8", "rk3568")
    plain = submitted_trace(compiled)
    capture = replace(plain, jobs=(*plain.jobs, Job(compiled.tasks[-2:], flags=5)))
    assert (len(plain.tasks), submitted_like(compiled, capture, {}).jobs) == (1, capture.jobs)


def test_an_op_without_tasks_parts_two_tables_and_an_output_ends_a_job(vendor):
    submitted = submitted_trace(built("yolo head"))
    assert outline(submitted).endswith("5x1:21,22,24,26 1x1:27 1x1:29 5x1:30,31,32,33,34,35,36 5x1:38")
    view = TraceView(submitted)
    # Softmax reads packed values too, but the runtime only touches the tasks that read the model's input.
    assert set(view["CNA_CVT_CON5.PER_CHANNEL_CVT_EN"][view.packed].tolist()) == {0xFFF, 0}


def test_tasks_in_another_order_than_their_ops_keep_it():
    compiled = generate(Shape.parse("b2_c16_h9_w9_oc16_k3"))
    first, second = compiled.tasks
    swapped = replace(compiled.jobs[0], tasks=(replace(first, op=2), replace(second, op=1)))
    assert [task.op for task in submitted_trace(replace(compiled, jobs=(swapped,))).tasks] == [2, 1]
