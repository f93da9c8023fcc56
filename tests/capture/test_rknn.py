import pytest

from rkdiff.capture.rknn import OlderFormatError, read_rknn
from rkdiff.capture.rknn_attributes import normalisation_of
from rkdiff.capture.vendor.compile import Target, build_model, compile_model
from rkdiff.decode.family import register_state
from rkdiff.errors import RkdiffError
from rkdiff.hardware.words import words_of
from rkdiff.workload.operands import noise


@pytest.fixture
def published(shared):
    return (shared / "models/multiple_input_rk3588.rknn").read_bytes()


def test_a_published_model_has_its_ops_and_three_schedules(published):
    trace = read_rknn(published)
    assert (trace.origin.chip, trace.origin.toolkit) == ("rk3588", "1.6.2")
    assert [op.type for op in trace.ops if op.device == "npu"] == ["Conv", "ConvAdd"]
    cores = [[task.core for task in job.tasks] for job in trace.jobs]
    assert cores == [[0, 0], [0, 0, 0, 1, 1, 1], [0, 0, 0, 1, 1, 1, 2, 2, 2]]
    assert len(trace.tensors_of("input")) == 2


def test_a_published_model_has_no_unknown_register(published):
    registers = register_state(read_rknn(published)).registers
    assert len(registers) > 100
    assert [register.name for register in registers if "unknown" in register.notes] == []


def test_a_model_cut_short_is_refused(published):
    with pytest.raises(RkdiffError, match="cut short"):
        read_rknn(published[: len(published) // 2])


def test_a_schedule_that_the_model_lacks_is_refused(shared):
    with pytest.raises(RkdiffError, match="no 3-core schedule, only for 1 or 2"):
        read_rknn((shared / "models/multiple_input_rk3576.rknn").read_bytes()).schedule(3)


def swish_network(*sides):
    networks = pytest.importorskip("tests.support.networks")
    graph = networks.Graph(input=(1, 3, *sides))
    return graph.finish(graph.swish(graph.conv("input", 3, 16, 3)))


@pytest.mark.parametrize("chip", ["rk3562", "rk3566", "rk3568", "rv1103", "rv1106", "rv1126b"])
def test_a_table_activation_is_read_for_every_chip(vendor, chip):
    trace = compile_model(swish_network(16, 16), [[noise((1, 3, 16, 16), 0)]], Target(chip))
    assert [op.device for op in trace.ops if op.type.startswith("Conv")] == ["npu"]
    assert len(trace.buffer("constant0").data) >= 16 * 3 * 3 * 3
    starts = [words_of(task.commands)[-1] for task in trace.tasks]
    assert [int(word["value"]) for word in starts] == [task.enable_mask for task in trace.tasks]
    assert any(len(task.commands) > 8 * 500 for task in trace.tasks)


def test_each_input_size_has_its_graph_and_all_share_the_weights(vendor):
    shapes = [(1, 3, 8, 8), (1, 3, 32, 16)]
    build = build_model(swish_network("h", "w"), (), Target(config={"dynamic_input": [[shape] for shape in shapes]}))
    small, large = (read_rknn(build.rknn, {"input": shape}) for shape in shapes)
    assert [trace.tensors_of("input")[0].shape for trace in (small, large)] == shapes
    assert any(small.buffer("constant0").data)
    assert small.buffer("constant0").data == large.buffer("constant0").data


def test_an_older_format_gives_its_version_and_chip(published):
    with pytest.raises(
        OlderFormatError, match=r"toolkit 1\.6\.2 built this model for the rk3588, in format 4"
    ) as older:
        read_rknn(published[:8] + b"\4" + published[9:])
    assert [op.type for op in older.value.trace.ops if op.device == "npu"] == ["Conv", "ConvAdd"]


def test_normalisation_is_read_from_the_file(vendor):
    config = {"mean_values": [[1, 2, 3]], "std_values": [[4, 5, 6]], "quant_img_RGB2BGR": True}
    trace = read_rknn(build_model(swish_network(8, 8), (), Target(config=config)).rknn)
    assert normalisation_of(trace.origin) == {"input": ((1, 2, 3), (4, 5, 6), True)}
