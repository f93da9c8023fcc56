"""A stream as a C header of constant arrays."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping

from rkdiff.execute.export.tables import COMMANDS, ExportTables, StepRow, TaskRow, TensorRow, block
from rkdiff.trace import Trace

_NUMBERS_A_LINE, _CHARACTERS_A_LINE = 16, 4096
_ELEMENT_FUNCTION = """\
// How many bytes into its buffer the element with this index in row-major order lies.
static inline size_t npu_element(const struct npu_tensor *tensor, size_t index)
{
    size_t w = index % tensor->extents[3], h = index / tensor->extents[3] % tensor->extents[2];
    size_t map = index / tensor->extents[3] / tensor->extents[2], c = map % tensor->extents[1];
    return tensor->offset + map / tensor->extents[1] * tensor->batch_stride + c / tensor->lanes * tensor->plane_stride
        + c % tensor->lanes * tensor->element_size + h * tensor->row_stride + w * tensor->pixel_stride;
}
"""


def c_arrays(trace: Trace) -> str:
    tables = ExportTables(trace)
    names = _identifiers([row.buffer.name for row in tables.buffers])
    constants = {name: f"NPU_{identifier.upper()}" for name, identifier in names.items()}
    lines = [*(f"// {line}" for line in tables.preamble()), "#include <stddef.h>", "#include <stdint.h>", ""]
    lines += block("enum npu_buffer {", (f"{constant}," for constant in constants.values()), "};")
    lines += block("static const uint64_t npu_words[] = {", tables.word_lines(), "};")
    tasks = ("{}, {}, {}, {:#x}, {:#x}, {:#x}, {}".format(*task) for task in tables.tasks)
    lines += _array("npu_tasks", f"uint32_t {', '.join(TaskRow._fields)};", tasks)
    relocations = (f"{word}, {constants[name]}" for word, name in tables.relocations)
    lines += _array("npu_relocations", "uint32_t word; enum npu_buffer buffer;", relocations)
    lines += [f"static const size_t npu_memories[] = {_braced(tables.memories)};", ""]
    lines += _buffers(tables, names)
    lines += _tensors(tables.tensors, constants)
    lines += _steps(tables.steps, tables.chip.cores)
    return "\n".join([*lines, _ELEMENT_FUNCTION])


def _buffers(tables: ExportTables, names: Mapping[str, str]) -> Iterator[str]:
    rows = []
    for buffer, memory, offset in tables.buffers:
        array = f"npu_{names[buffer.name]}_data"
        content = f"{array}, {len(buffer.data)}" if buffer.data else "NULL, 0"
        rows.append(f"{_string(buffer.name)}, {buffer.size}, {content}, {memory}, {offset}")
        if buffer.data and tables.trace.origin.shape:
            numbers = (f"0x{row.hex(' ').replace(' ', ', 0x')}," for row in _rows(buffer.data, _NUMBERS_A_LINE))
            yield from block(f"static const uint8_t {array}[] = {{", numbers, "};")
        elif buffer.data:
            # A compiler needs minutes and gigabytes for a network's weights as numbers, and seconds for strings.
            texts = ('"\\x' + row.hex(" ").replace(" ", "\\x") + '"' for row in _rows(buffer.data, _CHARACTERS_A_LINE))
            yield from block(f"static const uint8_t {array}[] =", texts, ";")
    members = "const char *name; size_t size; const uint8_t *data; size_t data_size; int memory; size_t offset;"
    yield from _array("npu_buffers", members, rows)


def _tensors(tensors: list[TensorRow], constants: Mapping[str, str]) -> list[str]:
    most_axes = max(1, *(len(tensor.shape) for tensor in tensors), 0)
    members = (
        "const char *name, *role, *dtype; enum npu_buffer buffer; size_t offset, size;\n"
        f"    size_t rank, shape[{most_axes}], extents[4], lanes, element_size;\n"
        "    size_t batch_stride, plane_stride, row_stride, pixel_stride; float scale; int zero_point;"
    )
    rows = []
    for name, role, dtype, buffer, offset, size, shape, extents, *numbers in tensors:
        values = *map(_string, (name, role, dtype)), constants[buffer], offset, size, len(shape)
        rows.append(", ".join(map(str, (*values, _braced(shape), _braced(extents), *numbers))))
    return _array("npu_tensors", members, rows, "npu_tensor ")


def _steps(steps: list[StepRow], cores: int) -> list[str]:
    most = max(1, *(len(operands) for step in steps for operands in (step.inputs, step.outputs)), 0)
    members = (
        f"uint32_t flags, first[{cores}], number[{cores}];\n"
        "    const char *cpu_op, *name, *attributes; // NULL for a job\n"
        f"    int input_count, inputs[{most}], output_count, outputs[{most}]; // indices in npu_tensors, or -1\n"
    )
    rows = []
    for flags, first, number, *texts, inputs, outputs in steps:
        strings = (_string(str(text)) if texts[0] else "NULL" for text in texts)
        operands = len(inputs), _braced(inputs), len(outputs), _braced(outputs)
        rows.append(", ".join(map(str, (flags, _braced(first), _braced(number), *strings, *operands))))
    return _array("npu_steps", members, rows, "npu_step ")


def _array(name: str, members: str, rows: Iterable[str], tag: str = "") -> list[str]:
    return block(f"static const struct {tag}{{ {members} }} {name}[] = {{", (f"{{{row}}}," for row in rows), "};")


def _identifiers(names: list[str]) -> dict[str, str]:
    """For each name, a C identifier that differs from the others also in upper case."""
    identifiers: dict[str, str] = {}
    taken: set[str] = set()
    for name in sorted(names, key=lambda name: name != COMMANDS):
        identifier = re.sub(r"\W", "_", name, flags=re.ASCII)
        while identifier.upper() in taken:
            identifier += "_"
        taken.add(identifier.upper())
        identifiers[name] = identifier
    return {name: identifiers[name] for name in names}


def _string(text: str) -> str:
    content = text.encode(errors="replace")
    return '"' + re.sub(rb'[^ -~]|["\\?]', lambda found: b"\\%03o" % found[0][0], content).decode() + '"'


def _braced(numbers: Iterable[int]) -> str:
    return f"{{{', '.join(map(str, numbers)) or 0}}}"


def _rows(data: bytes, length: int) -> Iterator[bytes]:
    return (data[first : first + length] for first in range(0, len(data), length))
