"""The registers that the vendor's runtime sets in tasks that read packed pixels.

Rows of packed pixels lie in memory padded to a whole number of atoms, but the compiler writes their bare width. The
runtime puts the padded width in its place, and sets up the input converter for the type that the caller passes.
A field that does not hold the compiler's value is left alone, so that loading never hides a fault.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import starmap
from typing import NamedTuple

import numpy as np

from rkdiff.decode.view import TraceView
from rkdiff.hardware.dtype import INT8
from rkdiff.hardware.schema import Schema
from rkdiff.hardware.words import target_of, words_of
from rkdiff.trace import Job, Task, Tensor, Trace
from rkdiff.util.integers import ceil_div, round_up

_WIDTH, _HEIGHT = "CNA_DATA_SIZE0.DATAIN_WIDTH", "CNA_DATA_SIZE0.DATAIN_HEIGHT"
_LINE_STRIDE, _SURF_STRIDE = "CNA_DMA_CON1.LINE_STRIDE", "CNA_DMA_CON2.SURF_STRIDE"
_LANES = 4
"""The input converter has a scale, a shift and an offset for each of this many channels."""
_SCALE_BITS = 15

Normalisations = Mapping[str, tuple[Sequence[float], Sequence[float], bool]]
"""By input: the means, the stds and whether images are BGR. An input that is left out has mean 0 and std 1."""


class _Rewrite(NamedTuple):
    field: str
    compiled: int
    loaded: int


def with_packed_inputs_set(trace: Trace, pixels: Normalisations | None = None) -> Trace:
    """`pixels` is for a caller that passes uint8 pixels to an int8 model, which the NPU then normalises itself."""
    images = {tensor.buffer: tensor for tensor in trace.tensors_of("input") if _is_image(tensor)}
    if not images:
        return trace
    readers = {
        index: image for image in images.values() for index, op in enumerate(trace.ops) if image.name in op.inputs
    }
    # Only the tasks of these ops are decoded, because they are few of a network's.
    ops = {*readers, *(task.op for task in trace.tasks if any(name in images for _, name in task.relocations))}
    view = TraceView(replace(trace, jobs=(Job(tuple(task for task in trace.tasks if task.op in ops)),)))

    def loaded(number: int, task: Task) -> Task:
        image = images.get(view.state.buffer_of("CNA_FEATURE_DATA_ADDR", number) or "")
        if image and (view.convolves[number] or view.writes("CNA_FEATURE_DATA_ADDR")[number]):
            rewrites = list(_image_sizes(view, number, image))
        elif view.packed[number] and task.op in readers:
            image, rewrites = readers[task.op], list(_strip_sizes(view, number))
        else:
            return task
        if view.packed[number] and view.off("CNA_CVT_CON0.CVT_BYPASS")[number] and not view.chip.line_stride_in_pixels:
            # On these chips the compiler sets the converter up for uint8 pixels.
            if view.chip.converter_needs_lanes:
                rewrites += _chosen_lanes(view, number, pixels is not None)
            elif pixels is None:
                rewrites += _converter_turned_off(view, number)
        elif view.packed[number] and view["CNA_CVT_CON0.CVT_BYPASS"][number]:
            rewrites += _bypassed_converter(view, number)
            if pixels is not None and image.scales and image.dtype == INT8.name and view.chip.line_stride_in_pixels:
                rewrites += _pixel_converter(image, *pixels.get(image.name, ((0.0,), (1.0,)))[:2])
        elif not view.chip.line_stride_in_pixels and image.shape[3] % _LANES == 0 and image.dtype != INT8.name:
            # Where a pixel fills an atom it is read as a plane. The runtime then does this only for some widths.
            rewrites += _bypassed_converter(view, number)
        return _rewritten(task, rewrites, view.schema)

    done = starmap(loaded, enumerate(view.tasks))
    jobs = (
        replace(job, tasks=tuple(next(done) if task.op in ops else task for task in job.tasks)) for job in trace.jobs
    )
    return replace(trace, jobs=tuple(jobs))


def converts_pixels(capture: Trace) -> bool:
    """Whether the program behind a capture passed uint8 pixels."""
    view = TraceView(capture)
    return bool((view.packed & view.converts_input & view.off("CNA_CVT_CON0.DATA_SIGN")).any())


def _is_image(tensor: Tensor) -> bool:
    return tensor.layout == "packed" and len(tensor.shape) == 4


def _image_sizes(view: TraceView, task: int, image: Tensor) -> Iterator[_Rewrite]:
    """For a task that reads the model's input. The padding holds zeros, and so serves as the right padding."""
    _, _, height, width = image.shape
    pitch = max(image.row_pitch, width)
    if not view.chip.line_stride_in_pixels:
        pixel, atom = int(view.pixel_bytes[task]), view.chip.atom_bytes
        yield _Rewrite(_LINE_STRIDE, ceil_div(width * pixel, atom), pitch * pixel // atom)
        return
    yield _Rewrite(_WIDTH, width, pitch)
    yield _Rewrite(_LINE_STRIDE, width, pitch)
    yield _Rewrite(_SURF_STRIDE, width * height - int(view[_WIDTH][task]), pitch * (height - 1))


def _strip_sizes(view: TraceView, task: int) -> Iterator[_Rewrite]:
    """For a task that reads a copy of some columns of an input that is too wide for the CBUF."""
    width, rows = int(view[_WIDTH][task]), int(view[_HEIGHT][task])
    pitch = round_up(width, view.chip.atom_channels(view.dtype("CNA_CONV_CON1.IN_PRECISION", task)))
    if pitch and view.chip.line_stride_in_pixels and view[_LINE_STRIDE][task] == 2 * pitch:
        height = int(view[_SURF_STRIDE][task]) // (2 * pitch)
        yield _Rewrite(_WIDTH, width, pitch)
        yield _Rewrite(_LINE_STRIDE, 2 * pitch, pitch)
        yield _Rewrite(_SURF_STRIDE, 2 * pitch * height, pitch * (height - 1))
        yield _Rewrite("CNA_CBUF_CON1.DATA_ENTRIES", width * rows, pitch * rows)


def _bypassed_converter(view: TraceView, task: int) -> Iterator[_Rewrite]:
    """For values in the tensor's own type, which is what the runtime makes of any others on the CPU."""
    yield _Rewrite("CNA_CVT_CON0.CVT_TYPE", 1, 0)
    yield _Rewrite("CNA_CVT_CON0.DATA_SIGN", 1, int(view.dtype("CNA_CONV_CON1.IN_PRECISION", task).is_integer))
    if not view.chip.line_stride_in_pixels:
        return
    # The runtime enables as many values of an atom as make whole pixels and whole sets of lanes: 12 for RGB, else 16.
    unit = math.lcm(int(view.pixel_channels[task]) or 1, _LANES)
    yield _Rewrite("CNA_CVT_CON5.PER_CHANNEL_CVT_EN", 0, 2 ** (view.chip.atom_bytes // unit * unit) - 1)


def _chosen_lanes(view: TraceView, task: int, converts: bool) -> Iterator[_Rewrite]:
    """The compiler enables no lane, so int8 values pass as they are. The padding of their rows is inferred."""
    if converts:
        # A capture from a board has 0x777 for RGB.
        yield _Rewrite("CNA_CVT_CON5.PER_CHANNEL_CVT_EN", 0, (2 ** int(view.pixel_channels[task]) - 1) * 0x111)
    elif view.folds_columns[task]:
        name = "CNA_PAD_CON2.PIXEL_PAD_VALUE"
        yield _Rewrite(name, int(view[name][task]), int(view["CNA_PAD_CON1.PAD_VALUE"][task]))


def _converter_turned_off(view: TraceView, task: int) -> Iterator[_Rewrite]:
    """For int8 values where the compiler expected uint8 pixels. Every lane gets a scale of 1 and no offset."""
    for lane in range(_LANES):
        register = f"CNA_CVT_CON{lane + 1}"
        neutral = {
            f"CNA_CVT_CON0.CVT_TRUNCATE_{lane}": 0,
            f"{register}.CVT_SCALE{lane}": 1,
            f"{register}.CVT_OFFSET{lane}": 0,
        }
        yield from (_Rewrite(view.own_name(name), int(view[name][task]), value) for name, value in neutral.items())
    switch = view.own_name("CNA_CVT_CON0.CVT_BYPASS")
    yield _Rewrite(switch, int(view[switch][task]), 1 - int(view[switch][task]))
    yield _Rewrite("CNA_CVT_CON0.DATA_SIGN", 0, 1)


def _pixel_converter(image: Tensor, means: Sequence[float], stds: Sequence[float]) -> Iterator[_Rewrite]:
    """stored = (pixel * SCALE >> TRUNCATE) + OFFSET, which is (pixel - mean) / std in the tensor's steps."""
    yield _Rewrite("CNA_CVT_CON0.CVT_BYPASS", 1, 0)
    yield _Rewrite("CNA_CVT_CON0.DATA_SIGN", 1, 0)
    for lane in range(_LANES if image.shape[1] == 1 else image.shape[1]):
        mean, std = (np.float32(values[lane % len(values)]) for values in (means, stds))
        factor = 1 / (std * np.float32(image.scales[0]))
        fraction, exponent = math.frexp(factor)
        offset = (image.zero_points or (0,))[0] - mean * factor
        yield _Rewrite(f"CNA_CVT_CON{lane + 1}.CVT_SCALE{lane}", 1, round(fraction * 2**_SCALE_BITS))
        yield _Rewrite(f"CNA_CVT_CON0.CVT_TRUNCATE_{lane}", 0, _SCALE_BITS - exponent)
        yield _Rewrite(f"CNA_CVT_CON{lane + 1}.CVT_OFFSET{lane}", 0, round(float(offset)))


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
