"""Streams with a known fault, made from the open generator's."""

from dataclasses import replace

import numpy as np

from rkdiff.decode.edit import Edit, with_edits
from rkdiff.decode.family import register_state
from rkdiff.emit.generate import generate
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import CLOSING_WORDS, WORD, target_of, words_of
from rkdiff.trace.storage import save_trace
from rkdiff.workload import operands
from rkdiff.workload.shape import Shape


def stream(name):
    return generate(Shape.parse(name))


def changed(trace, field, value, tasks=None):
    """`value` is a stored value, or a function of the old one."""
    old = register_state(trace).field(field).tolist()
    chosen = range(len(old)) if tasks is None else tasks
    edits = [Edit(task, schema_of().field(field), value(old[task]) if callable(value) else value) for task in chosen]
    return with_edits(trace, edits)


def with_words(trace, number, change):
    """`change` takes a copy of one task's words and gives the new ones."""
    tasks = list(trace.tasks)
    tasks[number] = replace(tasks[number], commands=change(words_of(tasks[number].commands).copy()).tobytes())
    return replace(trace, jobs=(replace(trace.jobs[0], tasks=tuple(tasks)),))


def without_register(trace, name, number=0):
    def blank(words):
        words[words["offset"] == schema_of().register(name).offset] = 0
        return words

    return with_words(trace, number, blank)


def with_link_left_set(trace):
    def link(words):
        register = schema_of().register("PC_BASE_ADDRESS")
        words[-CLOSING_WORDS] = np.array((register.offset, 0x400, target_of(schema_of(), register)), WORD)
        return words

    return with_words(trace, -1, link)


def with_weights_kernel_by_kernel(trace):
    plain = operands.seeded_weights(Shape.parse(trace.origin.shape)).astype(np.float16).tobytes()
    return replace(trace, buffers=tuple(replace(b, data=plain) if b.role == "weights" else b for b in trace.buffers))


def in_bands(name, rows):
    """An unpadded planar convolution in tiles of that many output rows, as a simpler generator would split it."""
    shape = Shape.parse(name)
    whole, tasks = generate(shape), []
    state = register_state(whole)
    for first in range(0, shape.out_height, rows):
        band = generate(replace(shape, height=min(rows, shape.out_height - first) + shape.span_height - 1))
        for field in ("CNA_DMA_CON2.SURF_STRIDE", "DPU_DST_SURF_STRIDE.DST_SURF_STRIDE", "DPU_SURFACE_ADD.SURF_ADD"):
            band = changed(band, field, int(state.field(field)[0]))
        band = changed(band, "CNA_FEATURE_DATA_ADDR.FEATURE_BASE_ADDR", first * shape.width * 16)
        tasks += changed(band, "DPU_DST_BASE_ADDR.DST_BASE_ADDR", first * shape.out_width * 16).tasks
    jobs = tuple(replace(whole.jobs[0], tasks=(replace(task, op=None),)) for task in tasks)
    return replace(whole, jobs=jobs, loaded=True, ops=(), origin=replace(whole.origin, kind="program"))


def saved(trace, folder, name="bad.rktrace"):
    save_trace(trace, folder / name)
    return folder / name
