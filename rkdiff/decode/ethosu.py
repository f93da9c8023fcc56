"""The Ethos-U family: commands set registers, which keep their values to the end of the stream, and start operations.

What a command does is always taken from the shipped schema; a schema of the user's gives only names and fields.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rkdiff.decode.ethosu_commands import WORD_BYTES, fitted, register_of, split_commands, starts_operation
from rkdiff.decode.family import Command, Regions
from rkdiff.decode.state import NO_BUFFER, State
from rkdiff.decode.writes import last_writes
from rkdiff.hardware.schema import Schema
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.trace import Task, Trace

_ARITHMETIC = "CONV DEPTHWISE POOL ELEMENTWISE RESIZE"
_MOST_REGIONS = 8


def region_name(job: int, region: int) -> str:
    """The buffer behind a memory region. Each stream of a model has regions of its own."""
    return f"region{region}" if job == 0 else f"stream{job}.region{region}"


def raw_commands(task: Task) -> list[str]:
    """A payload stands before its header, as Vela prints them."""
    found = split_commands(task.commands)
    whole = task.commands + bytes(WORD_BYTES)
    return [whole[start:end][::-1].hex() for start, end in zip(found.positions, found.ends, strict=True)]


def commands(trace: Trace, schema: Schema) -> Iterator[list[Command]]:
    state = register_state(trace, schema)
    for number, task in enumerate(trace.tasks):
        found = split_commands(task.commands)
        registers = [register_of(state.schema, code) for code in found.codes.tolist()]
        yield [
            Command(raw, register, value, state.buffer_of(register.name, number))
            for raw, register, value in zip(raw_commands(task), registers, found.values.tolist(), strict=True)
        ]


def register_state(trace: Trace, schema: Schema) -> State:
    state = _shipped_state(trace)
    named = fitted(schema, trace.origin.chip)
    registers = tuple(register_of(named, register.offset) for register in state.registers)
    return replace(state, schema=named, registers=registers)


def regions(trace: Trace, state: State) -> Regions:
    own = _shipped_state(trace)
    computes = own.in_effect("NPU_SET_OFM_BASE0")
    boxes = np.zeros((len(own), 7), np.int64)
    for column, axis in ((2, "DEPTH"), (4, "HEIGHT"), (6, "WIDTH")):
        boxes[:, column] = own.quantity(f"NPU_SET_OFM_{axis}_M1.{axis}_M1") * computes
    outputs = (own.buffer_of("NPU_SET_OFM_BASE0", task) if computes[task] else "" for task in range(len(own)))
    kinds = np.full(len(own), "", object)
    for kind, tasks in _operations(own).items():
        kinds[tasks] = kind
    return Regions(tuple(output or "" for output in outputs), boxes, tuple(kinds))


def _shipped_state(trace: Trace) -> State:
    schema = schema_of(trace.origin.chip)
    rows, codes, stored = _all_commands(trace.tasks)
    present, columns = np.unique(codes, return_inverse=True)
    registers = tuple(register_of(schema, code) for code in present.tolist())
    lasting = np.array(["action" not in register.notes for register in registers], bool)
    written, source = last_writes(rows, columns, [len(job.tasks) for job in trace.jobs], lasting)
    values = np.append(stored, np.uint64(0))[source]
    state = State(schema, registers, values, written, source >= 0, np.empty(0, np.int32), (), written)
    buffers, names = _buffers(trace, state)
    return replace(state, active=_active(state), buffers=buffers, buffer_names=names)


def _all_commands(tasks: tuple[Task, ...]) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.uint64]]:
    """The task, code and value of every command."""
    # A zero word after each task keeps one that is cut short from taking its payload from the next.
    parts = [task.commands[: len(task.commands) // WORD_BYTES * WORD_BYTES] + bytes(WORD_BYTES) for task in tasks]
    found, ends = split_commands(b"".join(parts)), np.cumsum([len(part) for part in parts], dtype=np.int64)
    rows = np.searchsorted(ends, found.positions, "right")
    real = found.positions + WORD_BYTES != ends[rows]
    return rows[real], found.codes[real], found.values[real]


def _operations(state: State) -> dict[str, NDArray[np.bool_]]:
    """For each kind of operation, the tasks that start it."""
    return {
        register.notes["action"]: state.written[:, column]
        for column, register in enumerate(state.registers)
        if starts_operation(register)
    }


def _active(state: State) -> NDArray[np.bool_]:
    """A register counts for the operations that read it, and wherever it is written, so that nothing stays hidden."""
    nowhere = np.zeros(len(state), bool)
    runs = _operations(state)
    runs["IFM2"] = runs.get("ELEMENTWISE", nowhere)
    if "NPU_OP_CONV.WEIGHTS_IFM2" in state.schema.fields:
        source = state.schema.field("NPU_SET_ACC_FORMAT.ACC_INPUT")
        sums_from_input = (state.field(source) == source.value_of("IFM2")) & ~runs.get("DMA", nowhere)
        runs["IFM2"] = runs["IFM2"] | sums_from_input | (state.field("NPU_OP_CONV.WEIGHTS_IFM2") == 1)
    active = state.written.copy()
    for column, register in enumerate(state.registers):
        if "action" not in register.notes:
            for kind in register.notes.get("for", _ARITHMETIC).split():
                active[:, column] |= runs.get(kind, nowhere)
    return active


def _buffers(trace: Trace, state: State) -> tuple[NDArray[np.int32], tuple[str, ...]]:
    """An address is an offset into the region that another register names when the operation starts."""
    jobs = np.repeat(np.arange(len(trace.jobs)), [len(job.tasks) for job in trace.jobs])
    places = np.full(state.values.shape, NO_BUFFER, np.int64)
    for column, register in enumerate(state.registers):
        if chooser := register.notes.get("region"):
            in_memory = state.known[:, column].copy()
            if mode := state.schema.fields.get(f"{chooser}.REGION_MODE"):
                in_memory &= state.field(mode) == mode.value_of("EXTERNAL")
            places[in_memory, column] = (jobs * _MOST_REGIONS + state.field(f"{chooser}.REGION"))[in_memory]
    numbers = {buffer.name: number for number, buffer in enumerate(trace.buffers)}
    present, inverse = np.unique(places, return_inverse=True)
    indices = [
        NO_BUFFER
        if place == NO_BUFFER
        else numbers.setdefault(region_name(*divmod(place, _MOST_REGIONS)), len(numbers))
        for place in present.tolist()
    ]
    return np.array(indices, np.int32)[inverse].reshape(places.shape), tuple(numbers)
