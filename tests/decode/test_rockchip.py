from dataclasses import replace

import numpy as np

from rkdiff.decode.family import family_of, register_state
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import START_TARGET, WORD, target_of
from rkdiff.sources import open_source
from rkdiff.trace import Job, Origin, Task, Trace
from tests.support.faults import changed

HEIGHT = "CNA_DATA_SIZE0.DATAIN_HEIGHT"


def task(height=None, start=0x0D, core=0):
    register = schema_of().register("CNA_DATA_SIZE0")
    words = [] if height is None else [(register.offset, height, target_of(schema_of(), register))]
    return Task(np.array([*words, (8, start, START_TARGET)], WORD).tobytes(), core=core)


def heights(*tasks):
    state = register_state(Trace(Origin(), (Job(tasks),)))
    return [
        int(value) if known else None
        for value, known in zip(state.field(HEIGHT), state.in_effect("CNA_DATA_SIZE0"), strict=True)
    ]


def test_a_delta_builds_on_the_task_two_back():
    assert heights(task(5), task(), task(), task(7), task(), task()) == [5, None, 5, 7, 5, 7]


def test_a_block_changes_group_only_when_it_is_started():
    assert heights(task(5), task(start=0x18), task(7), task()) == [5, None, 7, 5]


def test_cores_do_not_share_registers():
    assert heights(task(5), task(6), task(core=1)) == [5, 6, None]


def test_regions_tile_the_output_with_or_without_tensors():
    trace = open_source("vendor:c128_h56_w56_oc128_k1")
    for variant in (trace, replace(trace, tensors=())):
        boxes = family_of("rk3588").regions(variant, register_state(variant)).boxes
        assert boxes.tolist() == [[0, 0, 128, row, rows, 0, 56] for row, rows in ((0, 25), (25, 25), (50, 6))]


def test_an_edit_stays_in_its_task_although_a_delta_would_inherit_it():
    trace = open_source("vendor:c3_h224_w224_oc32_k3")
    assert register_state(changed(trace, HEIGHT, 9, [0])).field(HEIGHT).tolist() == [9, 50, 50, 50, 32]
