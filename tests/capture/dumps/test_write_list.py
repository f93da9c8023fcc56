"""`tgt=… reg=… val=…` and its many spellings."""

import json

import pytest

from rkdiff.capture import dumps
from rkdiff.errors import RkdiffError
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import CLOSING_WORDS, words_of
from rkdiff.sources import SourceOptions, open_source
from tests.support.dump_forms import WRITE_SPELLINGS, saved, spelt
from tests.support.logs import overflow, submit

SHAPE = "c16_h9_w9_oc16_k3"


def commands(shape=SHAPE, **options):
    return open_source(shape, SourceOptions(**options)).tasks[0].commands


@pytest.mark.parametrize(("heading", "line"), WRITE_SPELLINGS)
def test_every_spelling_gives_the_one_task(heading, line, tmp_path):
    trace = open_source(str(saved(tmp_path, spelt(words_of(commands()), line, heading))))
    assert [task.commands for task in trace.tasks] == [commands()]
    assert bool(trace.notes) == ("{t" not in line)


def test_a_dump_for_the_rk3576_is_one_task(vendor, rkdiff, tmp_path):
    words = commands(chip="rk3576")
    path = saved(tmp_path, spelt(words_of(words), WRITE_SPELLINGS[1][1]))
    assert [len(task.commands) for task in open_source(str(path), SourceOptions(chip="rk3576")).tasks] == [len(words)]
    assert rkdiff("decode", path, "--chip", "rk3576").status == 0


@pytest.mark.parametrize("line", [WRITE_SPELLINGS[1][1], WRITE_SPELLINGS[4][1]])
def test_tasks_without_closing_words_stay_apart(line):
    words = words_of(commands())[:-CLOSING_WORDS]
    trace = dumps.read((spelt(words, line, "==== run ====") + "\n").encode() * 3)
    assert [task.commands for task in trace.tasks] == [words.tobytes()] * 3
    assert "leave out the closing words" in trace.notes[-1]


def test_indented_json():
    writes = [{"value": v, "reg": hex(r), "target": t} for r, v, t in words_of(commands()).tolist()]
    assert dumps.read(json.dumps({"writes": writes}, indent=4).encode()).tasks[0].commands == commands()


def test_registers_may_be_named():
    words = words_of(commands())[:8]
    text = "\n".join(f"reg={schema_of().at(r).name} val={v:#x}" for r, v, _ in words.tolist())
    assert dumps.read(text.encode()).tasks[0].commands == words.tobytes()


@pytest.mark.parametrize(
    ("line", "cause"),
    [("reg=0x1040 val=0x1ffffffff", "value 0x1ffffffff does not fit"), ("reg=0xf000 val=0x1", "0xf000")],
)
def test_a_write_that_no_word_can_hold_is_named(line, cause):
    with pytest.raises(RkdiffError, match=f"line 4: .*{cause}"):
        dumps.read(("reg=0x1040 val=0xb1\n" * 3 + line).encode())


def test_error_messages_are_not_writes():
    assert not dumps.recognises(f"{overflow(0x1014, 0, 7, 50)}\n{submit(0, 9, 1)}\n".encode() * 4)


def test_explain_reads_one_write(rkdiff):
    assert "DATA_BANK=11" in rkdiff("explain", "tgt=0201 reg=1040 val=0000001b").out


def test_writes_among_the_remarks_of_a_list_of_words_are_remarks():
    text = "".join(f"{word:016x}\n" for word in words_of(commands()).view("<u8").tolist())
    assert dumps.read(("DPU 0x4050 = 0x126 looks odd\n" * 3 + text).encode()).tasks[0].commands == commands()


@pytest.mark.parametrize(("heading", "line"), [WRITE_SPELLINGS[0], WRITE_SPELLINGS[8]])
def test_a_damaged_line_is_named(heading, line):
    lines = spelt(words_of(commands()), line, heading).split("\n")
    lines[20] = lines[20][:-3] + "?*?" if heading else lines[20].partition(" val")[0]
    lines[20] = lines[20].replace(",", ",é", 1)
    assert dumps.read("\n".join(lines).encode()).notes == (
        "Left out, as no register and value can be read there: line 21.",
    )
