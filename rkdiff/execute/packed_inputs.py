"""The registers that the vendor's runtime sets in tasks that read packed pixels.

Rows of packed pixels lie in memory padded to a whole number of atoms, but the compiler writes their bare width. The
runtime puts the padded width in its place, and sets up the input converter for the type that the caller passes.
A field that does not hold the compiler's value is left alone, so that loading never hides a fault.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rkdiff.decode.view import TraceView
from rkdiff.hardware.schema import Schema
from rkdiff.hardware.words import target_of, words_of
from rkdiff.trace import Task, Tensor, Trace
from rkdiff.util.integers import round_up

_WIDTH, _HEIGHT = "CNA_DATA_SIZE0.DATAIN_WIDTH", "CNA_DATA_SIZE0.DATAIN_HEIGHT"
_LINE_STRIDE, _SURF_STRIDE = "CNA_DMA_CON1.LINE_STRIDE", "CNA_DMA_CON2.SURF_STRIDE"


class _Rewrite(NamedTuple):
    field: str
    compiled: int
    loaded: int


def with_packed_inputs_set(trace: Trace) -> Trace:
    images = {tensor.buffer: tensor for tensor in trace.tensors_of("input") if _is_image(tensor)}
    if not images:
        return trace
    view = TraceView(trace)
    names = {image.name for image in images.values()}
    readers = {index for index, op in enumerate(trace.ops) if names.intersection(op.inputs)}
    tasks = list(trace.tasks)
    for number, task in enumerate(tasks):
        image = images.get(view.state.buffer_of("CNA_FEATURE_DATA_ADDR", number) or "")
        if image and (view.convolves[number] or view.writes("CNA_FEATURE_DATA_ADDR")[number]):
            sizes = _image_sizes(view, number, image)
        elif view.packed[number] and task.op in readers:
            sizes = _strip_sizes(view, number)
        else:
            continue
        converter = _converter(view, number) if view.packed[number] else ()
        tasks[number] = _rewritten(task, [*sizes, *converter], view.schema)
    remaining = iter(tasks)
    return replace(
        trace, jobs=tuple(replace(job, tasks=tuple(next(remaining) for _ in job.tasks)) for job in trace.jobs)
    )


def _is_image(tensor: Tensor) -> bool:
    return tensor.layout == "packed" and len(tensor.shape) == 4


def _image_sizes(view: TraceView, task: int, image: Tensor) -> Iterator[_Rewrite]:
    """For a task that reads the model's input. The padding holds zeros, and so serves as the right padding."""
    _, _, height, width = image.shape
    pitch = max(image.row_pitch, width)
    yield _Rewrite(_WIDTH, width, pitch)
    yield _Rewrite(_LINE_STRIDE, width, pitch)
    yield _Rewrite(_SURF_STRIDE, width * height - int(view[_WIDTH][task]), pitch * (height - 1))


def _strip_sizes(view: TraceView, task: int) -> Iterator[_Rewrite]:
    """For a task that reads a copy of some columns of an input that is too wide for the CBUF."""
    width, rows = int(view[_WIDTH][task]), int(view[_HEIGHT][task])
    pitch = round_up(width, view.chip.atom_channels(view.dtype("CNA_CONV_CON1.IN_PRECISION", task)))
    if pitch and view[_LINE_STRIDE][task] == 2 * pitch:
        height = int(view[_SURF_STRIDE][task]) // (2 * pitch)
        yield _Rewrite(_WIDTH, width, pitch)
        yield _Rewrite(_LINE_STRIDE, 2 * pitch, pitch)
        yield _Rewrite(_SURF_STRIDE, 2 * pitch * height, pitch * (height - 1))
        yield _Rewrite("CNA_CBUF_CON1.DATA_ENTRIES", width * rows, pitch * rows)


def _converter(view: TraceView, task: int) -> Iterator[_Rewrite]:
    """As for a caller that passes values in the tensor's own type, which leaves the converter bypassed."""
    if view["CNA_CVT_CON0.CVT_BYPASS"][task]:
        yield _Rewrite("CNA_CVT_CON0.CVT_TYPE", 1, 0)
        yield _Rewrite("CNA_CVT_CON0.DATA_SIGN", 1, int(view.dtype("CNA_CONV_CON1.IN_PRECISION", task).is_integer))
        # The converter has settings for four lanes in turn, and takes as many lanes as make whole rounds and pixels.
        lanes = view.chip.atom_bytes - view.chip.atom_bytes % math.lcm(int(view.pixel_channels[task]) or 1, 4)
        yield _Rewrite("CNA_CVT_CON5.PER_CHANNEL_CVT_EN", 0, 2**lanes - 1)


def _rewritten(task: Task, rewrites: list[_Rewrite], schema: Schema) -> Task:
    words = words_of(task.commands).copy()
    for name, compiled, loaded in rewrites:
        field = schema.field(name)
        register = schema.register(field.register)
        for index in np.flatnonzero(
            (words["offset"] == register.offset) & (words["target"] == target_of(schema, register))
        ):
            if field.extract(int(words["value"][index])) == compiled & field.limit:
                words["value"][index] = field.insert(int(words["value"][index]), loaded & field.limit)
    return replace(task, commands=words.tobytes())
