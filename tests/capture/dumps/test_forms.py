"""Each kind of dump: recognised, equal to the stream that it shows, a known difference, broken input."""

import subprocess

import numpy as np
import pytest
from hypothesis import given, strategies

from rkdiff.capture import dumps
from rkdiff.capture.shipped import shipped_shapes
from rkdiff.capture.vendor.compile import compile_model
from rkdiff.compare.streams import compare_streams
from rkdiff.decode.edit import Edit, with_edits
from rkdiff.decode.family import register_state
from rkdiff.errors import RkdiffError
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.linter import lint
from rkdiff.sources import SourceOptions, open_source
from tests.support import dump_forms as forms
from tests.support.dump_forms import FORMS, TEXT_FORMS, command_buffer, emit_statements, saved

SHAPE = "b1_c3_h224_w224_oc32_wic3_k3x3_g1"
ALL = SourceOptions(all_schedules=True)
NOISE = np.random.default_rng(0).standard_normal(400).astype(np.float16).view("<u8")


@pytest.fixture(scope="module")
def compiled():
    return open_source(SHAPE, ALL)


def read(content):
    content = content if isinstance(content, bytes) else content.encode()
    assert dumps.recognises(content)
    return dumps.read(content)


def words(trace):
    return [(job.cores, task.core, task.commands) for job in trace.jobs for task in job.tasks]


def differing(a, b):
    return [difference.field for difference in compare_streams(a, b).differences]


@pytest.mark.parametrize("form", FORMS)
def test_recognised_as_a_source(form, compiled, tmp_path):
    trace = open_source(str(saved(tmp_path, form(command_buffer(compiled)))))
    assert (trace.origin.kind, trace.loaded, trace.omits_zeros, len(trace.tasks)) == ("dump", True, False, 5)
    assert [buffer.role for buffer in trace.buffers][:3] == ["input", "weights", "output"]


@pytest.mark.parametrize("form", FORMS)
def test_gives_back_every_word_and_core(form, compiled):
    assert words(read(form(command_buffer(compiled)))) == words(compiled)


@pytest.mark.parametrize("form", FORMS)
def test_known_difference(form, compiled):
    good = compiled.schedule(1)
    bad = with_edits(good, [Edit(1, schema_of().field("DPU_SURFACE_ADD.SURF_ADD"), 5)])
    assert differing(good, read(form(command_buffer(bad)))) == ["DPU_SURFACE_ADD.SURF_ADD"]


@pytest.mark.parametrize("form", FORMS)
def test_other_memory_is_no_stream(form, tmp_path):
    with pytest.raises(RkdiffError, match="dump: it holds no register stream"):
        open_source(str(saved(tmp_path, form(NOISE))))


@pytest.mark.parametrize("form", [forms.raw, *TEXT_FORMS])
def test_other_memory_round_the_stream_is_left_out(form, compiled):
    trace = read(form(np.concatenate([NOISE, command_buffer(compiled), NOISE])))
    assert words(trace) == words(compiled)
    assert trace.notes == ("Left out, as part of no task: 200 words.",)


@pytest.mark.parametrize("form", FORMS)
def test_a_dump_that_is_cut_short_says_so(form, compiled):
    trace = read(form(command_buffer(compiled)[:150]))
    assert [len(task.commands) // 8 for task in trace.tasks] == [112, 38]
    assert "cut short" in trace.notes[-1]


@pytest.mark.parametrize("form", TEXT_FORMS)
@pytest.mark.parametrize(
    "pasted",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.upper().encode("utf-8-sig"),
        lambda text: "My dump from 2026, try 0\n\n```text\n" + text.replace("\n", "\n\n") + "\n```\n",
        lambda text: "".join(f"> [12:00:01.5] \x1b[32m{line}\x1b[0m\n" for line in text.splitlines()),
    ],
)
def test_as_people_paste_it(form, pasted, compiled):
    one_core = compiled.schedule(1)
    assert words(read(pasted(form(command_buffer(one_core))))) == words(one_core)


def test_every_shipped_shape_comes_back_from_its_command_buffer():
    for shape in shipped_shapes():
        trace = open_source(str(shape), ALL)
        dump = read(forms.raw(command_buffer(trace)))
        for job in dump.jobs:
            assert words(dump.schedule(job.cores)) == words(trace.schedule(job.cores)), shape


def test_tasks_without_padding_between_them(compiled):
    one_core = compiled.schedule(1)
    trace = read(forms.hex_lines(np.frombuffer(b"".join(task.commands for task in one_core.tasks), "<u8")))
    assert words(trace) == words(one_core)
    assert [task.offset for task in trace.tasks] == [task.offset for task in one_core.tasks]


def test_the_same_window_twice_is_kept_once(compiled):
    assert words(read(forms.gdb_log(command_buffer(compiled)) * 2)) == words(compiled)


@pytest.mark.parametrize(
    ("index", "change", "rule"),
    [(111, 0, "no-start"), (110, 0, "no-marker"), (108, 0x0101_FFF9_CC00_0010, "broken-link")],
)
def test_a_fault_in_the_closing_words_stays_for_lint(index, change, rule, compiled):
    buffer = command_buffer(compiled.schedule(1))
    buffer[index] = change
    trace = read(forms.raw(buffer))
    assert len(trace.tasks) == 5
    assert [(finding.rule, finding.task) for finding in lint(trace)] == [(rule, 0)]


def test_a_word_with_a_wrong_target_stays_in_its_task(compiled):
    buffer = command_buffer(compiled.schedule(1))
    buffer[1] = 0x1234_0000_0000_1104
    assert [finding.rule for finding in lint(read(forms.raw(buffer)))] == ["unknown-register"]


@pytest.mark.parametrize("unit", "gwb")
def test_real_gdb(unit, compiled, program, tmp_path):
    buffer = command_buffer(compiled.schedule(1))
    source = saved(tmp_path, forms.c_array(buffer) + "int main(void) { return regs[0] == 0; }\n", "regs.c")
    subprocess.run([program("gcc"), "-g", "-o", tmp_path / "regs", source], check=True)
    count = len(buffer) * {"g": 1, "w": 2, "b": 8}[unit]
    command = [program("gdb"), "-nx", "-batch", "-ex", f"x/{count}{unit}x regs", tmp_path / "regs"]
    assert words(read(subprocess.run(command, capture_output=True, check=True).stdout)) == words(compiled.schedule(1))


def test_emit_statements_give_back_every_word(compiled):
    assert words(read(emit_statements(compiled))) == words(compiled)


def test_emit_statements_without_zeros_or_closing_words(compiled):
    one_core = compiled.schedule(1)
    lines = emit_statements(one_core).splitlines()
    kept = [line for line in lines if "RAW" not in line and ("0x00000000" not in line or " in " in line)]
    trace = read("\n".join(line.replace("0x0000", "0x1000") if " in " in line else line for line in kept[:60]))
    assert trace.omits_zeros
    assert trace.tasks[0].commands[-16:] == one_core.tasks[0].commands[-16:]


def test_emit_statements_as_c_source_has_them():
    trace = read(
        "EMIT(REG_CNA_CBUF_CON0,\n     CNA_CBUF_CON0_WEIGHT_BANK(0x1u) |\n     CNA_CBUF_CON0_DATA_BANK(11));\n"
        "// EMIT(REG_CNA_PAD_CON0, 1);\nEMIT(REG_CNA_DMA_CON2, CNA_DMA_CON2_SURF_STRIDE(-3));\n"
        "EMIT(REG_CNA_CVT_CON0, CNA_CVT_CON0_CVT_BYPASS | 8);"
    )
    expected = [0x02010000001B1040, 0x02010FFFFFFD1080, 0x020100000009104C]
    assert np.frombuffer(trace.tasks[0].commands, "<u8").tolist() == expected


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("EMIT(REG_CNA_NOPE, 0x0);", "no register CNA_NOPE"),
        ("EMIT(REG_CNA_CBUF_CON0, CNA_CBUF_CON0_BANKS(1));", "no field CNA_CBUF_CON0.BANKS"),
        ("EMIT(REG_CNA_CBUF_CON0, CNA_CBUF_CON0_DATA_BANK(16));", "16 does not fit"),
        ("EMIT(REG_CNA_CBUF_CON0, 0x100000000);", "does not fit"),
        ("EMIT(REG_CNA_CBUF_CON0, CNA_CBUF_CON0_DATA_BANK(banks));", "neither a number"),
        ("EMIT(REG_CNA_CBUF_CON0, CNA_CBUF_CON0_DATA_BA", "cut short"),
        ("EMIT(REG_GLOBAL_OPERATION_ENABLE, 1);", "no command word"),
    ],
)
def test_a_broken_emit_statement_is_named_by_line(statement, cause):
    with pytest.raises(RkdiffError, match=f"line 3: .*{cause}"):
        read(f"/* two\nlines */ EMIT(REG_CNA_PAD_CON0, 0);\n{statement}")


def test_a_chip_of_another_family_is_refused(compiled):
    with pytest.raises(RkdiffError, match="ethos-u55 does not use"):
        dumps.read(forms.raw(command_buffer(compiled)), "ethos-u55")


@pytest.mark.parametrize("chip", ["rk3562", "rk3568", "rk3576"])
def test_other_rockchips(chip, vendor):
    trace = open_source("c16_h8_w8_oc16_k3_int8", SourceOptions(chip=chip))
    assert differing(trace, dumps.read(forms.raw(command_buffer(trace)), chip)) == []


@pytest.mark.parametrize("shape", ["c2040_h9_w9_oc48_k3_p1", "c32_h12_w12_oc32_k3_g4"])
def test_a_stream_of_several_ops(shape, vendor):
    trace = open_source(shape)
    dump = read(forms.raw(command_buffer(trace)))
    assert "intermediate" in {buffer.role for buffer in dump.buffers}
    assert differing(trace, dump) == []


def test_core_modes_of_an_op_without_convolution(vendor):
    pytest.importorskip("onnx")
    from tests.support import op_models

    trace = compile_model(op_models.node("Add", (1, 32, 40, 40), (1, 32, 40, 40))())
    dump = read(forms.raw(command_buffer(trace)))
    assert [place[:2] for place in words(dump)] == [place[:2] for place in words(trace)]
    assert [job.cores for job in dump.jobs] == [1, 2, 3]


@given(data=strategies.data())
def test_a_changed_field_moves_no_task_or_buffer(data, compiled):
    good = compiled.schedule(1)
    registers = (register for register in register_state(good).registers if register.block != "PC")
    fields = [field for register in registers for field in register.fields if not field.is_address]
    field, task = data.draw(strategies.sampled_from(fields)), data.draw(strategies.integers(0, 4))
    bad = with_edits(good, [Edit(task, field, data.draw(strategies.integers(0, field.limit)))])
    assert words(read(forms.raw(command_buffer(bad)))) == words(bad)
