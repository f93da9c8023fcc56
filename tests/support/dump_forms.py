"""A trace's command buffer as it lies on a board, and as each kind of dump shows it."""

import json

import numpy as np

from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import WORD, words_of
from rkdiff.report.listing import Listing

COMMANDS_AT = 0xFFF9C800
LINK = schema_of().register("PC_BASE_ADDRESS").offset


def command_buffer(trace):
    """All schedules, with made-up addresses for buffers and links."""
    bases = {buffer.name: 0x8000_0000 + number * 0x0100_0000 for number, buffer in enumerate(trace.buffers)}
    image = np.zeros(max(task.offset + len(task.commands) for task in trace.tasks) // 8, WORD)
    for task in trace.tasks:
        words = words_of(task.commands).copy()
        for position, name in task.relocations:
            words["value"][position // 8] += bases[name]
        if words["offset"][-4] == LINK and words["value"][-4]:
            words["value"][-4] += COMMANDS_AT
        image[task.offset // 8 :][: len(words)] = words
    return image.view("<u8")


def raw(words):
    return words.tobytes()


def regdump(words):
    kept = words[words != 0].view(WORD).copy()
    kept["target"] &= 0xFF00
    return kept.tobytes()


def gdb_log(words):
    return "GEM 2: handle=2\n" + "".join(
        f"  regcmd_qword[{i}] off={0x4800 + 8 * i:#06x} value={word:#018x}\n" for i, word in enumerate(words.tolist())
    )


def lsb_listing(words):
    return "".join(
        f"[{COMMANDS_AT + 8 * i:#x}] lsb {word:016x} - CNA    EMIT(REG_X, 0x0);\n"
        for i, word in enumerate(words.tolist())
        if word
    )


def memory_view(words):
    rows = (words[i : i + 2].tolist() for i in range(0, len(words), 2))
    return "(gdb) x/99gx regs\n" + "".join(
        f"{0x7FF7FF6000 + 16 * i:#x} <regs+{16 * i}>:" + "".join(f"\t{word:#018x}" for word in row) + "\n"
        for i, row in enumerate(rows)
    )


def hex_lines(words):
    return "".join(f"{word:016x}\n" for word in words.tolist())


def numbered_lines(words):
    return "".join(f"[{i}] {word:#018x}\n" for i, word in enumerate(words.tolist()))


def c_array(words):
    rows = "".join(f"    {word:#018x}ULL, /* not 0x0201000000001040 */\n" for word in words.tolist())
    return f"#include <stdint.h>\nstatic const uint64_t regs[{len(words)}] = {{\n{rows}}};\n"


def python_list(words):
    return f"regs = [{', '.join(map(hex, words.tolist()))}]  # was 0x0201000000001040\n"


def decimal_list(words):
    return json.dumps(words.tolist())


def labelled_writes(words):
    return "".join(
        f"rknpu cap: [{i:3}] tgt={target:04x}(CNA  ) reg={offset:04x} val={value:08x}\n"
        for i, (offset, value, target) in enumerate(words.view(WORD).tolist())
    )


TEXT_FORMS = [
    gdb_log,
    labelled_writes,
    lsb_listing,
    memory_view,
    hex_lines,
    numbered_lines,
    c_array,
    python_list,
    decimal_list,
]
FORMS = [raw, regdump, *TEXT_FORMS]


def emit_statements(trace):
    return "".join(Listing(trace, schema_of(trace.origin.chip), range(len(trace.tasks))).emit_form())


def saved(folder, content, name="dump"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


WRITE_SPELLINGS = [
    ("", "  [{i:3}] tgt={t:#06x} reg={r:#06x} val={v:#010x}"),
    ("", "[   12.345678] rknpu cap: [{i:3}] tgt={t:04x} reg={r:04x} val={v:08x}"),
    ("", "TARGET: {t:04X}, REGISTER: {r:04X}, VALUE: {v:X}"),
    ("", "op = {t:#x} | value = {v:#x} | offset = {r:#x}"),
    ("", "tgt={t:x} reg={r:x} val={v:x}"),
    ("", "target {t:#06x} addr {r:#06x} data {v}"),
    ("[", '{{"tgt": {t}, "reg": {r}, "val": {v}}},'),
    ("[", '{{"target": "{t:#x}", "reg": "{r:#x}", "value": "{v:#x}"}},'),
    ("tgt,reg,val", "{t:04x},{r:04x},{v:08x}"),
    ("| # | Target | Offset | Value |\n|---|---|---|---|", "| {i} | {t:#06x} | {r:#06x} | {v:#x} |"),
    ("Value,Block name,Offset,Target,Note", '{v:#x},CNA,{r:#x},{t:#x},"looks, fine"'),
    ("idx  reg     value", "{i:3}  {r:#06x}  {v:#010x}"),
    ("reg;value", "{r:#x};{v:#x}"),
    ("", "reg={r:#06x} val={v:#010x}"),
    ("", "reg={r:04x} val={v:08x}  # a comment"),
    ("", "    DPU_RDMA {r:#06x} = {v:#010x}"),
    ("", "reg[{r:#06x}] <- {v:#x}"),
]


def spelt(words, line, heading=""):
    return "\n".join([heading, *(line.format(i=i, t=t, r=r, v=v) for i, (r, v, t) in enumerate(words.tolist()))])
