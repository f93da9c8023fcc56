"""Chains, register groups, memory and errors."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rkdiff.errors import RkdiffError
from rkdiff.execute.device import AccessError, DroppedWriteError, ExecutionError, UnsupportedModeError
from rkdiff.execute.software import SoftwareNpu
from rkdiff.hardware.shipped_schemas import schema_of
from tests.support.npu_tasks import CONVOLUTION, COPY, WITH_OPERANDS, TaskRunner, convolution, copy

TARGET = "DPU_DST_BASE_ADDR.DST_BASE_ADDR"


def planes(value, count=1):
    return np.full((count, 4, 4, 8), value, np.float16)


@pytest.fixture
def runner():
    return TaskRunner()


def test_a_delta_builds_on_the_task_two_back(runner):
    results = [planes(0) for _ in range(4)]
    targets = [runner.place(result) for result in results]
    full = [
        (copy(runner.place(planes(value)), target, 8, 4, 4), COPY)
        for value, target in zip((1, 2), targets, strict=False)
    ]
    runner.run(*full, *[({TARGET: target}, COPY) for target in targets[2:]])
    assert [result.mean() for result in results] == [1, 2, 1, 2]


def test_registers_outlive_a_job_on_their_own_core(runner):
    result = planes(0)
    full = copy(runner.place(planes(7)), runner.place(planes(0)), 8, 4, 4), COPY
    delta = {TARGET: runner.place(result)}, COPY
    runner.run(full, full)
    with pytest.raises(ExecutionError):
        runner.npu.submit([[], runner.chain(delta)])
    runner.run(delta)
    assert result.mean() == 7


def test_the_task_count_ends_a_run_and_links_lead_the_way(runner):
    results = [planes(0) for _ in range(3)]
    source = runner.place(planes(3))
    first, *_ = runner.chain(*[(copy(source, runner.place(result), 8, 4, 4), COPY) for result in results])
    runner.npu.run(first.address, first.word_count, 2)
    assert [result.mean() for result in results] == [3, 3, 0]
    with pytest.raises(ExecutionError, match="no link") as caught:
        runner.npu.run(first.address, first.word_count, 4, first_number=10)
    assert (caught.value.task, caught.value.field) == (12, "PC_BASE_ADDRESS.PC_SOURCE_ADDR")


def test_words_without_a_start_are_an_error(runner):
    (task,) = runner.chain((copy(runner.place(planes(1)), runner.place(planes(0)), 8, 4, 4), COPY))
    with pytest.raises(ExecutionError, match="no start word"):
        runner.npu.run(task.address, task.word_count - 1, 1)


def test_cores_meet_at_the_end_of_each_op(runner):
    result = planes(0)
    source, middle = runner.place(planes(5)), runner.place(planes(0))
    (second,) = runner.chain((copy(middle, runner.place(result), 8, 4, 4), COPY))
    runner.npu.submit([[replace(second, op=1)], runner.chain((copy(source, middle, 8, 4, 4), COPY))])
    assert result.mean() == 5


def test_a_write_outside_the_buffer_is_dropped_and_the_job_goes_on(runner):
    spoiled, later = planes(0, 2), planes(0, 2)
    source = runner.place(planes(1, 2))
    faulty = copy(source, runner.place(spoiled), 16, 4, 4) | {"DPU_SURFACE_ADD.SURF_ADD": 32}
    with pytest.raises(AccessError, match=r"task 0, DPU_SURFACE_ADD\.SURF_ADD: .* 256 bytes past the end"):
        runner.run((faulty, COPY), (copy(source, runner.place(later), 16, 4, 4), COPY))
    assert (spoiled[0].mean(), spoiled[1].mean(), later.mean()) == (1, 0, 1)


def pointwise(runner):
    return convolution(runner.place(planes(1, 2)), runner.place(planes(1, 2)), runner.place(planes(0, 2)), 16, 4, 16)


@pytest.mark.parametrize(
    ("field", "value", "kind"),
    [
        ("CNA_FEATURE_DATA_ADDR.FEATURE_BASE_ADDR", 0, AccessError),
        ("CNA_DMA_CON2.SURF_STRIDE", 100, AccessError),
        ("CNA_DMA_CON2.SURF_STRIDE", -100, AccessError),
        ("CNA_WEIGHT_SIZE2.WEIGHT_KERNELS", 17, AccessError),
        ("DPU_DST_SURF_STRIDE.DST_SURF_STRIDE", 17, DroppedWriteError),
        ("CNA_CONV_CON1.IN_PRECISION", 3, UnsupportedModeError),
        ("CNA_CONV_CON1.CONV_MODE", 1, UnsupportedModeError),
        ("CNA_DCOMP_CTRL.DECOMP_CONTROL", 1, UnsupportedModeError),
        ("DPU_DATA_FORMAT.OUT_PRECISION", 6, UnsupportedModeError),
        ("DPU_FEATURE_MODE_CFG.OUTPUT_MODE", 1, UnsupportedModeError),
        ("CNA_DATA_SIZE0.DATAIN_HEIGHT", 0, ExecutionError),
        ("DPU_DATA_CUBE_HEIGHT.HEIGHT", 5, ExecutionError),
        ("DPU_WDMA_SIZE_1.WIDTH_WDMA", 3, ExecutionError),
    ],
)
def test_an_error_names_the_task_and_the_field(runner, field, value, kind):
    fields = pointwise(runner)
    with pytest.raises(ExecutionError) as caught:
        runner.run((fields, CONVOLUTION), (fields | {field: value}, CONVOLUTION))
    assert (type(caught.value), caught.value.task, caught.value.field) == (kind, 1, field)


def test_an_operand_that_nothing_reads_is_an_error(runner):
    stage = {"BS_BYPASS": 0, "BS_ALU_BYPASS": 0, "BS_ALU_ALGO": 2, "BS_ALU_SRC": 1}
    fields = pointwise(runner) | {f"DPU_BS_CFG.{name}": value for name, value in stage.items()}
    with pytest.raises(ExecutionError, match="does not start"):
        runner.run((fields, CONVOLUTION))
    with pytest.raises(ExecutionError, match="BRDMA_DATA_USE"):
        runner.run((fields, WITH_OPERANDS))


FIELDS = [
    field
    for field in schema_of().fields.values()
    if field.register.startswith(("CNA", "CORE", "DPU")) and not field.reserved
]


@settings(max_examples=300)
@given(st.lists(st.tuples(st.sampled_from(FIELDS), st.sampled_from([0, 1, 2, 3, 7, -1])), max_size=12), st.booleans())
def test_any_registers_give_a_result_or_an_execution_error(changes, flying):
    runner = TaskRunner()
    fields = copy(runner.place(planes(1, 2)), runner.place(planes(0, 2)), 16, 4, 4) if flying else pointwise(runner)
    fields |= {field.full_name: field.quantity(stored & field.limit) for field, stored in changes}
    try:
        runner.run((fields, WITH_OPERANDS))
    except ExecutionError as error:
        assert error.task == 0
        assert error.field in schema_of().fields


def test_allocations_are_zeroed_apart_and_reused():
    npu = SoftwareNpu()
    first, second = npu.allocate(100, "first"), npu.allocate(5000, "second")
    npu.write(first, 98, b"ab")
    assert npu.read(first, 97, 3) == b"\0ab"
    assert second.address % 4096 == 0
    assert second.address > first.address + 4096
    with pytest.raises(RkdiffError, match="not inside buffer 'first'"):
        npu.write(first, 99, b"ab")
    with pytest.raises(RkdiffError, match="overlap"):
        npu.map(second.address - 4, bytearray(8))
    npu.free(first)
    again = npu.allocate(100)
    assert (again.address, npu.read(again, 98, 2)) == (first.address, b"\0\0")
