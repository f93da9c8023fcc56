"""What each task costs: the cycles that it computes for, and the bytes that it moves."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rkdiff.decode.view import Footprint, Numbers, TraceView, Walk, footprints

Amounts = NDArray[np.float64]
"""A number for each task. The product of a faulty stream's sizes can pass 64 bits, so these are floats."""

_RDMA = "DPU_RDMA_RDMA"
_WEIGHTS = "CNA_DCOMP_ADDR0"
_CHANNELS = "CNA_DATA_SIZE1.DATAIN_CHANNEL"


class Transfer(NamedTuple):
    """The bytes that each task moves through one address register."""

    footprint: Footprint
    moved: Amounts
    payload: Amounts
    """The same without the padding channels of weights."""

    @property
    def is_write(self) -> bool:
        return self.footprint.role == "output"


def task_cycles(view: TraceView) -> Numbers:
    """The cycles that each task takes on one core. Computing and memory traffic overlap, so the longer counts."""
    moved = np.sum([transfer.moved for transfer in transfers(view)], axis=0)
    cycles = np.maximum(compute_cycles(view), moved / view.chip.memory_bytes_per_cycle)
    return np.asarray(np.ceil(np.minimum(cycles, 2**48)), np.int64)


def compute_cycles(view: TraceView) -> Amounts:
    """The cycles of the slowest block of each task, if memory never holds it up."""
    rate = view.chip.dpu_elements_per_cycle
    alone = view.runs("DPU") & ~view.convolves
    cycles = np.where(alone, _product(view, "DPU_DATA_CUBE_{0}.{0}") / rate, _convolution_cycles(view))
    return np.maximum(cycles, view.runs("PPU") * _product(view, "PPU_DATA_CUBE_IN_{0}.CUBE_IN_{0}") / rate)


def needed_cycles(view: TraceView) -> Amounts:
    """Only the convolutions, and with the kernels of an op in full groups, however its tasks divide them."""
    return _convolution_cycles(view, full_groups=True)


def transfers(view: TraceView) -> Iterator[Transfer]:
    """An operand that a task reuses from the convolution buffer is not fetched."""
    atom = view.chip.atom_bytes
    dense = {walk.address: _volume(walk) for walk in (view.input_walk, view.pool_input_walk, view.pool_output_walk)}
    dense[view.input_walk.address] *= view.off("CNA_CBUF_CON0.DATA_REUSE")
    dense[f"{_WEIGHTS}.DECOMPRESS_ADDR0"] = np.where(
        view.on("CNA_CBUF_CON0.WEIGHT_REUSE"), 0.0, view["CNA_WEIGHT_SIZE0.WEIGHT_BYTES"]
    )
    dense["DPU_DST_BASE_ADDR.DST_BASE_ADDR"] = _pixels(view, "DPU_DATA_CUBE_{0}.{0}") * view.output_planes * atom

    # In a shared read, each of DPU_RDMA's two readers takes half of one tensor.
    share = np.where(view.on(f"{_RDMA}_FEATURE_MODE_CFG.COMB_USE"), 0.5, 1)
    element_bytes = _product(view, f"{_RDMA}_DATA_CUBE_{{0}}.{{0}}") * share / 8
    main_bits = np.where(view.convolves, view.operand_bits, view.bits(f"{_RDMA}_FEATURE_MODE_CFG.IN_PRECISION"))
    dense[f"{_RDMA}_SRC_BASE_ADDR.SRC_BASE_ADDR"] = element_bytes * main_bits
    per_channel = view.holds(f"{_RDMA}_ERDMA_CFG.ERDMA_DATA_MODE", "PER_CHANNEL")
    repeats = np.where(per_channel, _pixels(view, f"{_RDMA}_DATA_CUBE_{{0}}.{{0}}"), 1)
    dense[f"{_RDMA}_EW_BASE_ADDR.EW_BASE_ADDR"] = element_bytes * view.operand_bits / repeats

    for footprint in footprints(view):
        # The tables of biases and scales have no gaps, so their footprint is what is moved.
        moved = np.where(footprint.used, dense.get(footprint.field, footprint.size), 0.0)
        yield Transfer(footprint, moved, moved * _weight_payload(view) if footprint.role == "weights" else moved)


def _weight_payload(view: TraceView) -> Amounts:
    """The share of a kernel's bytes that is not padding. For packed pixels, the compiler counts the padding too."""
    bits = _kernel_positions(view) * view.real_input_channels * view.bits("CNA_CONV_CON1.PROC_PRECISION")
    share = np.minimum(bits / 8 / np.maximum(view["CNA_WEIGHT_SIZE1.WEIGHT_BYTES_PER_KERNEL"], 1), 1)
    return np.where(view.packed, 1.0, share)


def _kernel_positions(view: TraceView) -> Numbers:
    return view["CNA_WEIGHT_SIZE2.WEIGHT_WIDTH"] * view["CNA_WEIGHT_SIZE2.WEIGHT_HEIGHT"]


def _convolution_cycles(view: TraceView, full_groups: bool = False) -> Amounts:
    """pixels * kernel positions * ceil(channels / 32) * ceil(kernels / 16), with the RK3588's numbers for fp16.

    The compiler rounds pixels up to whole stripes, and depthwise channels to what one cycle takes, once for each
    image of an op and not for each of its tiles. Each tile is given its share of that rounding.
    """
    chip, pixels = view.chip, view["CNA_DATA_SIZE3.DATAOUT_ATOMICS"] * view.convolves
    ops = _op_numbers(view)
    same_weights = _group_numbers(ops, view.buffers(_WEIGHTS), view[f"{_WEIGHTS}.DECOMPRESS_ADDR0"])
    all_pixels = np.maximum(_group_sums(same_weights, pixels), 1)
    share = pixels / all_pixels
    plane = view["DPU_DST_SURF_STRIDE.DST_SURF_STRIDE"]
    images = np.where(plane >= pixels, np.ceil(all_pixels / np.maximum(plane, 1)), 1)
    stripes = images * _rounded_up(all_pixels / images, chip.stripe_pixels) * share
    positions = _kernel_positions(view)

    steps = positions * np.ceil(view[_CHANNELS] / view.by_type("CNA_CONV_CON1.PROC_PRECISION", chip.channel_group))
    # A group of kernels cannot finish a pixel faster than the DPU takes its results.
    steps = np.maximum(steps, view.kernel_group / chip.dpu_elements_per_cycle)
    kernels = view["CNA_WEIGHT_SIZE2.WEIGHT_KERNELS"]
    together = np.maximum(_group_sums(ops, kernels * share).round() if full_groups else kernels, 1)
    direct = steps * np.ceil(together / view.kernel_group) * kernels / together

    channels = view[_CHANNELS] * view.depthwise
    all_channels = np.maximum(_group_sums(ops, channels * share), 1).round()
    passes = np.ceil(all_channels / chip.depthwise_channels_per_cycle) * channels / all_channels
    return np.asarray(stripes * np.where(view.depthwise, positions * passes, direct))


def _op_numbers(view: TraceView) -> Numbers:
    """The same number for the tasks of one op in one job. A source without ops counts each job as one."""
    jobs = np.repeat(np.arange(len(view.trace.jobs)), [len(job.tasks) for job in view.trace.jobs])
    return _group_numbers(jobs, np.array([-1 if task.op is None else task.op for task in view.tasks], np.int64))


def _group_numbers(*keys: Numbers) -> Numbers:
    """The same number for tasks that agree in every key."""
    numbers: dict[tuple[int, ...], int] = {}
    rows = zip(*(key.tolist() for key in keys), strict=True)
    return np.array([numbers.setdefault(row, len(numbers)) for row in rows], np.int64)


def _group_sums(groups: Numbers, values: Amounts | Numbers) -> Amounts:
    """For each task, the sum over its group."""
    return np.asarray(np.bincount(groups, values)[groups], np.float64)


def _rounded_up(counts: Amounts, multiple: int) -> Amounts:
    return np.ceil(counts / multiple) * multiple


def _pixels(view: TraceView, cube: str) -> Amounts:
    return np.asarray(view[cube.format("WIDTH")] * view[cube.format("HEIGHT")], np.float64)


def _product(view: TraceView, cube: str) -> Amounts:
    """The elements of a cube, whose fields are named by a pattern."""
    return _pixels(view, cube) * view[cube.format("CHANNEL")]


def _volume(walk: Walk[Numbers]) -> Amounts:
    counts = np.prod([loop.count for loop in walk.loops], axis=0, dtype=np.float64)
    return np.asarray(counts * walk.loops[-1].step)
