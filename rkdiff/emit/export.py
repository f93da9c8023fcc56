"""A stream in forms that other programs take in: raw words, hex, and C or Python arrays."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rkdiff.hardware.chip import Chip, chip_named
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import CLOSING_WORDS, WORD_BYTES, hex_words, words_of
from rkdiff.trace import Tensor, Trace

_COMMANDS = "regcmd"
_WORDS_A_LINE, _BYTES_A_LINE = 4, 16
_HOW_TO_LOAD = (
    "To load it, give every buffer a device address. Then, for each relocation, add its buffer's",
    "address to bits 16 to 47 of its word. Links between tasks are relocations into regcmd.",
)


class _TaskRow(NamedTuple):
    """Named as in the vendor driver's struct rknpu_task, where it has the member."""

    core: int
    offset: int
    regcfg_amount: int
    enable_mask: int
    int_mask: int
    int_clear: int


def raw_words(trace: Trace) -> bytes:
    """The command buffer, with zero words in the gaps between tasks."""
    content = bytearray(max(task.offset + len(task.commands) for task in trace.tasks))
    for task in trace.tasks:
        content[task.offset : task.offset + len(task.commands)] = task.commands
    return bytes(content)


def hex_lines(trace: Trace) -> str:
    """The command buffer, a word a line."""
    return "".join(f"{word}\n" for word in hex_words(raw_words(trace)))


def c_arrays(trace: Trace) -> str:
    buffers = {buffer.name: buffer for buffer in trace.buffers}
    names = {name: re.sub(r"\W", "_", name) for name in buffers}
    members = ", ".join(_TaskRow._fields)
    lines = [f"// {line}" for line in _preamble(trace)]
    lines += ["#include <stddef.h>", "#include <stdint.h>", ""]
    lines += _block("enum npu_buffer {", (f"NPU_{name.upper()}," for name in names.values()), "};")
    lines += _block("static const uint64_t npu_words[] = {", _word_rows(trace), "};")
    lines += _block(
        f"static const struct {{ uint32_t {members}; }} npu_tasks[] = {{",
        (f"{{{_numbers(descriptor)}}}," for descriptor in _descriptors(trace)), "};",
    )  # fmt: skip
    lines += _block(
        "static const struct { uint32_t word; enum npu_buffer buffer; } npu_relocations[] = {",
        (f"{{{word}, NPU_{names[name].upper()}}}," for word, name in _relocations(trace)), "};",
    )  # fmt: skip
    entries = []
    for name, buffer in buffers.items():
        content = f"npu_{names[name]}_data, {len(buffer.data)}" if buffer.data else "NULL, 0"
        entries.append(f'{{"{name}", {buffer.size}, {content}}},')
        if buffer.data:
            rows = (f"0x{row.hex(' ').replace(' ', ', 0x')}," for row in _byte_rows(buffer.data))
            lines += _block(f"static const uint8_t npu_{names[name]}_data[] = {{", rows, "};")
    members = "const char *name; size_t size; const uint8_t *data; size_t data_size;"
    return "\n".join([*lines, *_block(f"static const struct {{ {members} }} npu_buffers[] = {{", entries, "};")])


def python_arrays(trace: Trace) -> str:
    lines = [*(f"# {line}" for line in _preamble(trace)), ""]
    lines += _block("WORDS = [", _word_rows(trace), "]")
    rows = (f"({_numbers(descriptor)})," for descriptor in _descriptors(trace))
    lines += _block(f"TASKS = [  # {', '.join(_TaskRow._fields)}", rows, "]")
    lines += _block("RELOCATIONS = [  # word, buffer", (f"{entry!r}," for entry in _relocations(trace)), "]")
    lines += _block("SIZES = {", (f"{buffer.name!r}: {buffer.size}," for buffer in trace.buffers), "}")
    lines.append("DATA = {}")
    for buffer in trace.buffers:
        if buffer.data:
            rows = (f'"{row.hex(" ")}"' for row in _byte_rows(buffer.data))
            lines += _block(f"DATA[{buffer.name!r}] = bytes.fromhex(", rows, ")")
    return "\n".join([*lines, ""]).rstrip() + "\n"


def _preamble(trace: Trace) -> list[str]:
    chip = chip_named(trace.origin.chip)
    ends = (_layout(tensor, chip) for role in ("input", "output") for tensor in trace.tensors_of(role))
    return [
        f"{chip.name.upper()} command stream for {trace.origin.shape}, seed {trace.origin.seed}.",
        *_HOW_TO_LOAD,
        *ends,
    ]


def _layout(tensor: Tensor, chip: Chip) -> str:
    if tensor.layout == "packed":
        layout = f"[N][H][{tensor.row_pitch}][C]"
    else:
        atom = tensor.native_shape[-1]
        layout = f"[N][C/{atom}][H][W][{atom}], planes {tensor.plane_stride} atoms of {chip.atom_bytes} bytes apart"
    scale = f", scale {tensor.scales[0]:.9g}, zero point {tensor.zero_points[0]}" if tensor.scales else ""
    return f"{tensor.name}: {tensor.dtype} NCHW {'x'.join(map(str, tensor.shape))} stored as {layout}{scale}."


def _block(opening: str, rows: Iterable[str], closing: str) -> list[str]:
    return [opening, *(f"    {row}" for row in rows), closing, ""]


def _word_rows(trace: Trace) -> Iterator[str]:
    words = hex_words(raw_words(trace))
    for first in range(0, len(words), _WORDS_A_LINE):
        yield " ".join(f"0x{word}," for word in words[first : first + _WORDS_A_LINE])


def _byte_rows(data: bytes) -> Iterator[bytes]:
    return (data[first : first + _BYTES_A_LINE] for first in range(0, len(data), _BYTES_A_LINE))


def _descriptors(trace: Trace) -> Iterator[_TaskRow]:
    for task in trace.tasks:
        amount = len(task.commands) // WORD_BYTES - CLOSING_WORDS
        masks = (mask or 0 for mask in (task.enable_mask, task.interrupt_mask, task.interrupt_clear))
        yield _TaskRow(task.core, task.offset, amount, *masks)


def _numbers(descriptor: _TaskRow) -> str:
    return "{}, {}, {}, {:#x}, {:#x}, {:#x}".format(*descriptor)


def _relocations(trace: Trace) -> list[tuple[int, str]]:
    link = schema_of(trace.origin.chip).register("PC_BASE_ADDRESS").offset
    places: set[tuple[int, str]] = set()
    for task in trace.tasks:
        first, words = task.offset // WORD_BYTES, words_of(task.commands)
        places.update((first + position // WORD_BYTES, name) for position, name in task.relocations)
        if words[-CLOSING_WORDS]["offset"] == link:
            places.add((first + len(words) - CLOSING_WORDS, _COMMANDS))
    return sorted(places)
