"""The Ethos-U decoder against the real Vela."""

import struct
from importlib import import_module

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rkdiff.decode import ethosu
from rkdiff.decode.ethosu_commands import split_commands
from rkdiff.decode.family import register_state
from rkdiff.hardware.rules_ng import read_schema
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.sources import open_source
from rkdiff.trace import Job, Origin, Task, Trace


@pytest.fixture(scope="module")
def vela():
    pytest.importorskip("ethosu.vela")
    pytest.importorskip("ai_edge_litert")
    return import_module("tests.support.vela")


@pytest.fixture(scope="module")
def compiled(vela, tmp_path_factory):
    builds = vela.varied_builds()
    builds["cop2"] = (*builds["conv-u85"], "--cop-format=COP2")
    return vela.compile_all(tmp_path_factory.mktemp("vela"), builds)


def decoded(trace, schema=None):
    tasks = ethosu.commands(trace, schema or schema_of(trace.origin.chip))
    return [command for task in tasks for command in task]


def test_agrees_with_vela_on_every_command_and_field(vela, compiled):
    assert len(compiled) > 30
    for name, build in compiled.items():
        assert open_source(str(build.path)).origin.details["accelerator"] == f"ethos-{build.accelerator}"
        assert vela.disagreements(build) == [], name
    seen = {line.name for build in compiled.values() for line in build.listing}
    operations = {"CONV", "DEPTHWISE", "POOL", "ELEMENTWISE", "RESIZE", "DMA_START"}
    assert {f"NPU_OP_{operation}" for operation in operations} <= seen


def test_the_comparison_with_vela_can_fail(vela, compiled):
    build = compiled["conv-u55"]
    first = build.listing[0]._replace(fields={"region": "7"})
    assert vela.disagreements(build._replace(listing=[first, *build.listing[1:]])) == [first]


def test_cop2_holds_the_same_stream(compiled):
    assert b"COP2" in compiled["cop2"].path.read_bytes()
    assert open_source(str(compiled["cop2"].path)).jobs == open_source(str(compiled["conv-u85"].path)).jobs


def test_state_is_inherited_within_a_stream_and_not_across_streams(compiled):
    state = register_state(open_source(str(compiled["chain-u55"].path)))
    convolves = state.in_effect("NPU_OP_CONV")
    assert convolves.sum() >= 4
    assert state.written[:, state.columns["NPU_SET_KERNEL_WIDTH_M1"]].sum() == 1
    assert set(state.quantity("NPU_SET_KERNEL_WIDTH_M1.WIDTH_M1")[convolves]) == {3}
    assert not state.in_effect("NPU_SET_KERNEL_WIDTH_M1")[state.in_effect("NPU_OP_DMA_START")].any()

    trace = open_source(str(compiled["split-u55"].path))
    assert [op.device for op in trace.ops] == ["npu", "cpu", "npu"]
    state = register_state(trace)
    assert (state.known[len(trace.jobs[0].tasks)] == state.written[len(trace.jobs[0].tasks)]).all()
    assert state.buffer_of("NPU_SET_OFM_BASE0", len(state) - 1) == "stream1.region1"


def test_a_table_is_copied_to_no_buffer(compiled):
    state = register_state(open_source(str(compiled["broadcast-u55"].path)))
    (task,) = np.flatnonzero(state.in_effect("NPU_OP_DMA_START"))
    assert (state.buffer_of("NPU_SET_DMA0_SRC", task), state.buffer_of("NPU_SET_DMA0_DST", task)) == ("region0", None)


def test_mesas_schema_gives_velas_names_and_its_own_fields(compiled, shared):
    mesa = read_schema(shared / "registers/ethosu.xml")
    trace = open_source(str(compiled["residual-u55"].path))
    listing = compiled["residual-u55"].listing
    assert [command.register.name for command in decoded(trace, mesa)] == [line.name for line in listing]
    state, own = register_state(trace, mesa), register_state(trace)
    for theirs, ours in {
        "NPU_SET_IFM_DEPTH_M1.param": "NPU_SET_IFM_DEPTH_M1.DEPTH_M1",
        "NPU_SET_OFM_SCALE.shift": "NPU_SET_OFM_SCALE.SHIFT",
        "NPU_SET_OFM_SCALE.payload": "NPU_SET_OFM_SCALE.SCALE",
        "NPU_SET_WEIGHT_LENGTH.payload": "NPU_SET_WEIGHT_LENGTH.LENGTH",
    }.items():
        assert state.field(theirs).tolist() == own.field(ours).tolist()
        assert state.field(theirs).any()


def test_a_command_that_the_chip_lacks_stays_visible():
    resize_scale = struct.pack("<HH", 0x12A, 7)
    for chip, name in {"ethos-u55": "NPU_UNKNOWN_012A", "ethos-u85": "NPU_SET_RESIZE_X_SCALE_N_M1"}.items():
        (command,) = decoded(Trace(Origin(chip), (Job((Task(resize_scale),)),)))
        assert (command.register.name, command.value) == (name, 7)


@given(st.lists(st.tuples(st.integers(0, 0x3FF), st.integers(0, 0xFFFF), st.none() | st.integers(0, 2**32 - 1))))
def test_payloads_are_never_taken_for_commands(written):
    stream = b"".join(
        struct.pack("<HH", code, low) if payload is None else struct.pack("<HHI", code | 0x4000, low, payload)
        for code, low, payload in written
    )
    expected = [low if payload is None else low << 32 | payload for _, low, payload in written]
    assert split_commands(stream).values.tolist() == expected


@given(st.lists(st.binary(max_size=60), max_size=4), st.sampled_from(["ethos-u55", "ethos-u85"]))
def test_any_bytes_decode(streams, chip):
    trace = Trace(Origin(chip), (Job(tuple(map(Task, streams))),))
    assert len(ethosu.regions(trace, register_state(trace)).outputs) == len(streams)
    assert len(decoded(trace)) == sum(len(ethosu.raw_commands(task)) for task in trace.tasks)
