"""The schemas of the RK3568, RK3576 and RK3562 against the vendor's compiler."""

import json
import math
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

from rkdiff.capture.vendor.compile import Target, compile_model, compile_shape
from rkdiff.decode.family import family_of, register_state
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import WORD_BYTES, words_of
from rkdiff.sources import open_source
from rkdiff.workload.shape import Shape
from tests.support.rockchip_sweep import (
    CHIPS,
    FULLY_NAMED,
    built,
    fields_in_effect,
    image_shapes,
    random_shapes,
    readings,
)

TILED = Shape.parse("c563_h27_w29_oc89_k1_bias")
REPORTED = "b1_c16_h80_w80_oc128_wic16_k5x5_g1_s2_psame_bias_int8"
PUBLISHED = {"rk3566_rk3568": "rk3566", "rk3576": "rk3576", "rk3588": "rk3588"}


@pytest.mark.parametrize("chip", CHIPS)
def test_every_field_that_varies_follows_a_formula(vendor, chip):
    seen, explained = defaultdict(set), set()
    for shape in [*random_shapes(24, seed=0), *image_shapes(8 * (chip in FULLY_NAMED), seed=0)]:
        for name, (held, expected) in readings(shape, chip).items():
            assert held == expected, f"{name} of {shape}"
            explained.add(name)
        for name, held in fields_in_effect(shape, chip).items():
            seen[name].add(held)
    varying = {name for name, values in seen.items() if len(values) > 1}
    assert varying <= explained
    assert len(varying) > 40


@pytest.mark.parametrize("chip", FULLY_NAMED)
def test_every_bit_that_the_vendor_sets_has_a_name_and_a_meaning(vendor, chip):
    pytest.importorskip("onnxruntime")
    from tests.support import networks

    model = networks.yolo_head(small=True)
    for calibration in (), [list(networks.noise_for(model).values())]:
        state = register_state(compile_model(model, calibration, Target(chip)).schedule())
        for column, register in enumerate(state.registers):
            assert "unknown" not in register.notes, register.name
            unnamed = int(np.bitwise_or.reduce(state.values[:, column]))
            for field in register.fields:
                unnamed = field.insert(unnamed, 0)
                assert field.doc or field.reserved, field.full_name
            assert not unnamed, register.name


@pytest.mark.parametrize(
    ("chip", "old", "new"),
    [
        ("rk3568", "DPU_DATA_FORMAT.PRECISION_2", "DPU_DATA_FORMAT.OUT_PRECISION"),
        ("rk3576", "CNA_CONV_CON1.DEPTHWISE", "CNA_CONV_CON1.CONV_MODE"),
        ("rk3576", "DPU_RDMA_ADDRESS_5024.ADDRESS", "DPU_RDMA_RDMA_BS_COMMON_ADDR.BS_COMMON_ADDR"),
        ("rk3562", "CNA_CONV_CON1.PRECISION_0", "CNA_CONV_CON1.IN_PRECISION"),
    ],
)
def test_a_field_answers_to_its_earlier_name(rkdiff, chip, old, new):
    assert new in rkdiff("explain", old, "--chip", chip).out


def built_graph(chip, make, **inputs):
    pytest.importorskip("onnxruntime")
    from tests.support.networks import Graph

    graph = Graph(**inputs)
    return compile_model(graph.finish(make(graph)), target=Target(chip)).schedule()


@pytest.mark.parametrize("chip", CHIPS)
def test_x_is_columns_and_y_is_rows(vendor, chip):
    def convolution(graph):
        return graph.node("Conv", "x", graph.constant(graph.weights(8, 8, 3, 3)), strides=[2, 3], dilations=[4, 5])

    state = register_state(built_graph(chip, convolution, x=(1, 8, 20, 20)))
    names = "CONV_Y_STRIDE", "CONV_X_STRIDE", "ATROUS_Y_DILATION", "ATROUS_X_DILATION"
    assert [state.quantity(f"CNA_CONV_CON3.{name}")[0] for name in names] == [2, 3, 4, 5]


@pytest.mark.parametrize("chip", CHIPS)
def test_addresses_point_where_their_names_say(vendor, chip):
    trace, (task, *_) = built(TILED, chip)
    state, op = register_state(trace), trace.ops[trace.tasks[task].op]
    registers = "CNA_FEATURE_DATA_ADDR", "CNA_DCOMP_ADDR0", "DPU_RDMA_RDMA_BS_BASE_ADDR", "DPU_DST_BASE_ADDR"
    assert [state.buffer_of(name, task) for name in registers] == [*op.inputs[:3], op.outputs[0]]

    added = built_graph(chip, lambda graph: graph.node("Add", "x", "y"), x=(1, 16, 8, 8), y=(1, 16, 8, 8))
    operands = [register_state(added).buffer_of(f"DPU_RDMA_RDMA_{name}_BASE_ADDR", 0) for name in ("SRC", "EW")]
    assert operands == ["x", "y"]

    for some in (trace, added):
        listed = [command for task in family_of(chip).commands(some, schema_of(chip)) for command in task]
        assert all(command.register.fields[0].is_address for command in listed if command.buffer)


@pytest.mark.parametrize("chip", CHIPS)
def test_deltas_add_up_to_the_output_and_links_lead_on(vendor, chip):
    trace, tasks = built(TILED, chip)
    state = register_state(trace)
    lengths = [len(task.commands) // WORD_BYTES for task in trace.tasks]
    assert min(lengths[task] for task in tasks) < lengths[0] - 20
    channels = "DPU_DATA_CUBE_CHANNEL." + ("ORIG_CHANNEL" if chip == "rk3568" else "CHANNEL")
    sizes = [
        state.quantity(name)[tasks] for name in (channels, "DPU_DATA_CUBE_HEIGHT.HEIGHT", "DPU_DATA_CUBE_WIDTH.WIDTH")
    ]
    assert np.prod(sizes, axis=0).sum() == math.prod(TILED.output_shape)

    assert state.quantity("PC_BASE_ADDRESS.PC_SOURCE_ADDR")[:-1].tolist() == [task.offset for task in trace.tasks[1:]]
    amounts = [length if chip == "rk3568" else (length + 1) // 2 for length in lengths[1:]]
    assert state.quantity("PC_REGISTER_AMOUNTS.PC_DATA_AMOUNT")[:-1].tolist() == amounts
    assert state.field("PC_OPERATION_ENABLE.ENABLE_MASK").tolist() == [task.enable_mask for task in trace.tasks]


@pytest.mark.parametrize("chip", CHIPS)
def test_the_regions_of_the_tasks_tile_the_output(vendor, chip):
    trace, tasks = built(TILED, chip)
    covered = np.zeros(TILED.output_shape[1:], int)
    for _, *box in family_of(chip).regions(trace, register_state(trace)).boxes[tasks]:
        covered[tuple(slice(first, first + count) for first, count in zip(box[::2], box[1::2], strict=True))] += 1
    assert (covered == 1).all()


def test_rk3566_and_rk3568_get_the_same_words(vendor):
    assert built(TILED, "rk3566")[0].jobs == built(TILED, "rk3568")[0].jobs


def test_a_field_that_is_not_established_has_no_rk3588_name(vendor):
    names = {register.offset: register.name for register in register_state(built(TILED, "rk3562")[0]).registers}
    on_rk3588 = schema_of("rk3588")
    assert names[on_rk3588.register("CNA_CBUF_CON0").offset] == "CNA_UNKNOWN_1040"
    assert names[on_rk3588.register("CNA_WEIGHT_SIZE0").offset] == "CNA_DATA_SIZE2"


@pytest.mark.parametrize(("name", "chip"), PUBLISHED.items())
def test_published_models_decode_with_the_sizes_of_their_tensors(shared, name, chip):
    trace = open_source(str(shared / f"models/multiple_input_{name}.rknn"))
    assert trace.origin.chip in (chip, "rk3568" if chip == "rk3566" else chip)
    state, tensors = register_state(trace), {tensor.name: tensor for tensor in trace.tensors}
    checked = 0
    for number, op in enumerate(trace.ops):
        tasks = [index for index, task in enumerate(trace.tasks) if task.op == number]
        if op.type.startswith("Conv") and len(tasks) == 1:
            sizes = [state.quantity(f"DPU_DATA_CUBE_{axis}.{axis}")[tasks[0]] for axis in ("HEIGHT", "WIDTH")]
            assert tuple(sizes) == tensors[op.outputs[0]].shape[2:]
            checked += 1
    assert checked


def with_rk3588s_banks(task):
    """What a driver written for the RK3588 submits: it gives the weights all that is left of 12 banks."""
    register = schema_of("rk3568").register("CNA_CBUF_CON0")
    words = words_of(task.commands).copy()
    for index in np.flatnonzero(words["offset"] == register.offset):
        value = int(words["value"][index])
        words["value"][index] = register.field("WEIGHT_BANK").insert(
            value, 12 - register.field("DATA_BANK").extract(value)
        )
    return replace(task, commands=words.tobytes())


def test_a_mesa_dump_that_assumes_twelve_banks_and_gives_the_zero_point(vendor, rkdiff, tmp_path):
    trace = compile_shape(Shape.parse(REPORTED), target=Target("rk3568")).schedule()
    for number, task in enumerate(trace.tasks):
        surplus = bytes(4 * WORD_BYTES)
        (tmp_path / f"mesa-regcmd-000-{number:03}.bin").write_bytes(with_rk3588s_banks(task).commands + surplus)
    (tmp_path / "mesa-output-000-000.bin").write_bytes(b"\x80" * 40 * 40 * 128)
    command = "diff", f"vendor:{REPORTED}", tmp_path, "--chip", "rk3568"

    finished = rkdiff(*command, "--json")
    (difference,) = json.loads(finished.out)["differences"]
    assert (finished.status, difference["field"]) == (1, "CNA_CBUF_CON0.WEIGHT_BANK")
    data_banks = register_state(trace).field("CNA_CBUF_CON0.DATA_BANK")[0]
    assert (data_banks + difference["a"], data_banks + difference["b"]) == (8, 12)
    assert "output is constant" in " ".join(rkdiff(*command).out.split())
    explained = rkdiff("explain", "CNA_CBUF_CON0", "--chip", "rk3568")
    assert "8 banks of 32 KiB, where the RK3588 has 12" in " ".join(explained.out.split())
