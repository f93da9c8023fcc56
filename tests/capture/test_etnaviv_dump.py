import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rkdiff.decode import vivante
from rkdiff.decode.family import register_state
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.sources import open_source
from rkdiff.trace import Buffer, Job, Origin, Relocation, Task, Trace
from rkdiff.trace.storage import parse_trace, save_trace
from tests.support.mesa_folders import assert_refused, convolution_shapes, copy_of, differences, replace_once

NN, TP = "mesa-nn-001-000.bin", "mesa-tp-000-000.bin"


@pytest.fixture
def dump(shared):
    return shared / "mesa/etnaviv-conv"


def test_recognised_with_the_sizes_of_its_model(dump):
    state = register_state(open_source(str(dump)))
    assert state.in_effect("PS_NN_INST_ADDR").tolist() == [False, True, False]
    assert state.in_effect("PS_TP_INST_ADDR").tolist() == [True, False, True]
    assert not any("unknown" in register.notes for register in state.registers)

    def held(task, *names):
        return tuple(int(state.field(name)[task]) for name in names)

    (_, rows, columns, channels), made, weights = convolution_shapes(dump)
    assert held(0, "TP_IN_SIZE.IN_IMAGE_Y_SIZE", "TP_IN_SIZE.IN_IMAGE_Z_SIZE") == (rows, columns)
    assert held(0, "TP_IN_WIDTH.IN_IMAGE_X_SIZE") == held(1, "NN_LAYER.KERNEL_Z_SIZE") == (channels,)
    assert held(1, "NN_INPUT.IN_IMAGE_X_SIZE", "NN_INPUT.IN_IMAGE_Y_SIZE") == (rows, columns)
    assert held(1, "NN_OUTPUT.OUT_IMAGE_X_SIZE", "NN_OUTPUT.OUT_IMAGE_Y_SIZE", "NN_TILE.OUT_IMAGE_Z_SIZE") == made[1:]
    assert held(1, "NN_CACHING.KERNEL_Y_SIZE", "NN_LAYER.KERNEL_XY_SIZE") == weights[1:3]
    assert held(2, "TP_IN_SLICE.IN_IMAGE_SLICE") == (made[1] * made[2] * made[3],)


def test_each_operation_reads_what_the_one_before_wrote(dump):
    trace = open_source(str(dump))
    state = register_state(trace)
    blocks = list(enumerate(("TP", "NN", "TP")))
    read, written = (
        [state.buffer_of(f"{block}_{end}_ADDRESS", task) for task, block in blocks] for end in ("IN", "OUT")
    )
    assert read[1:] == written[:2]
    assert [trace.buffer(name).role for name in (*read, written[2])] == ["input", *["intermediate"] * 2, "output"]
    assert trace.buffer(state.buffer_of("NN_KERNEL", 1)).data == (dump / "mesa-compressed-001-000.bin").read_bytes()


def test_equal_to_itself_when_stored_and_when_its_buffers_lie_elsewhere(rkdiff, dump, tmp_path):
    save_trace(open_source(str(dump)), tmp_path / "saved.rktrace")
    assert parse_trace((tmp_path / "saved.rktrace").read_bytes()).jobs == open_source(str(dump)).jobs
    assert differences(rkdiff, dump, tmp_path / "saved.rktrace") == (True, {})
    moved = copy_of(dump, tmp_path)
    for name in (NN, TP):
        replace_once(moved / name, "0090ffff", "00903412")
    replace_once(moved / NN, "c0fcff03", "c0fc7f01")
    replace_once(moved / "mesa-cmd-001-000.bin", "0020ffff", "00200010")
    assert differences(rkdiff, dump, moved) == (True, {})


def test_known_differences_in_descriptors_and_commands(rkdiff, dump, tmp_path):
    changed = copy_of(dump, tmp_path)
    replace_once(changed / NN, "3f000048", "3f000049")
    replace_once(changed / NN, "c0fcff03", "c0fcff07")
    replace_once(changed / TP, "0f000700", "0e000700")
    replace_once(changed / "mesa-cmd-001-000.bin", "4c0e010810", "4c0e010800")
    assert differences(rkdiff, dump, changed)[1] == {
        "NN_POST.RELU": (0, 1),
        "NN_KERNEL.KERNEL_Z_SIZE2": (0, 1),
        "TP_WINDOW_END.IN_WINDOW_X_END": (15, 14),
        "GL_NN_CONFIG.SMALL_BATCH": (1, 0),
    }


def test_a_batched_dump_has_descriptors_alone(dump, tmp_path):
    batched = copy_of(dump, tmp_path)
    for file in [*batched.glob("mesa-cmd-*"), *batched.glob("mesa-output-*")]:
        file.unlink()
    trace = open_source(str(batched))
    assert "npu_no_batching" in trace.notes[0]
    assert register_state(trace).field("NN_TILE.OUT_IMAGE_Z_SIZE").tolist() == [0, 32, 0]
    assert register_state(trace).buffer_of("TP_OUT_ADDRESS", 2) == "output-002"


def test_an_operation_on_two_tensor_processors_is_two_tasks(dump, tmp_path):
    shared_out = copy_of(dump, tmp_path)
    second = shared_out / "mesa-tp-000-001.bin"
    second.write_bytes((dump / TP).read_bytes())
    replace_once(second, "00a0ffff", "80a0ffff")
    stream = (dump / "mesa-cmd-000-000.bin").read_bytes()
    (shared_out / "mesa-cmd-000-000.bin").write_bytes(stream[:0x48] + stream[0x20:])
    state = register_state(open_source(str(shared_out)))
    assert state.field("TP_IN_ADDRESS.IN_IMAGE_BASE_ADDRESS").tolist() == [0, 0x80, 0, 0]
    assert state.buffer_of("TP_IN_ADDRESS", 1) == "input-000"


@pytest.mark.parametrize(
    ("name", "length", "cause"),
    [
        (NN, 100, "136 bytes"),
        (TP, 0, "empty"),
        ("mesa-cmd-001-000.bin", 60, "ends inside a command"),
        ("mesa-cmd-001-000.bin", 48, "starts 0 NN descriptors"),
    ],
)
def test_broken_input(rkdiff, dump, tmp_path, name, length, cause):
    broken = copy_of(dump, tmp_path)
    (broken / name).write_bytes((dump / name).read_bytes()[:length])
    assert_refused(rkdiff, broken, name, cause)


def test_commands_without_their_descriptor_are_refused(rkdiff, dump, tmp_path):
    broken = copy_of(dump, tmp_path)
    (broken / NN).unlink()
    assert_refused(rkdiff, broken, "operation 1 has commands and no descriptor")


def test_one_command_may_set_several_states():
    task = Task(struct.pack("<6I", 0x08020E4F, 5, 6, 0, 0x18000000, 0))
    (listed,) = vivante.commands(Trace(Origin("vivante"), (Job((task,)),)), schema_of("vivante"))
    assert [(c.register and c.register.name, c.value) for c in listed[:2]] == [
        ("GL_OCB_REMAP_START", 5),
        ("GL_OCB_REMAP_END", 6),
    ]
    assert [command.remark for command in listed[2:]] == ["NOP"]


@given(st.binary(max_size=40), st.binary(max_size=140))
def test_any_bytes_decode(stream, descriptor):
    task = Task(struct.pack("<II", 0x08010428, 0) + stream, (Relocation(4, "nn"),))
    trace = Trace(Origin("vivante"), (Job((task,)),), (Buffer("nn", "descriptors", 140, descriptor, address=0),))
    assert len(vivante.regions(trace, register_state(trace)).outputs) == 1
    (listed,) = vivante.commands(trace, schema_of("vivante"))
    assert len(listed) == len(vivante.raw_commands(task)) + min(len(descriptor), 136) // 4
