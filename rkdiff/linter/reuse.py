"""Rules for tasks that skip a fetch, and compute with what an earlier task left in the convolution buffer."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rkdiff.decode.view import Mask, Numbers
from rkdiff.linter.checker import Checker
from rkdiff.linter.finding import Rule

STALE_WEIGHTS = Rule("stale-weights", "error", "The task computes with whatever the weight banks hold.")
STALE_DATA = Rule("stale-data", "error", "The task computes with whatever the data banks hold.")


class _Operand(NamedTuple):
    """The features or the weights of every task."""

    rule: Rule
    noun: str
    reuse_field: str
    start: Numbers
    """This and the next two are in bytes of the convolution buffer."""
    size: Numbers
    room: Numbers
    source: list[Numbers]
    """Two tasks have the same operand if all of these agree."""


def check(view: Checker) -> None:
    if not (view.on("CNA_CBUF_CON0.WEIGHT_REUSE") | view.on("CNA_CBUF_CON0.DATA_REUSE")).any():
        return
    operands = list(_operands(view))
    order, owners = _turns(view)
    opens = np.zeros(len(view.tasks), bool)
    opens[order[np.unique(owners[order], return_index=True)[1]]] = True
    # Where cores share the CBUF, the compiler makes them wait with a convolution of one pixel that fetches nothing.
    waits = view.on("CNA_CBUF_CON0.WEIGHT_REUSE") & view.on("CNA_CBUF_CON0.DATA_REUSE") & bool(view.chip.shared_banks)
    waits &= view["CNA_DATA_SIZE3.DATAOUT_ATOMICS"] == 1
    for operand, resident in zip(operands, _find_resident(view, operands, order, owners), strict=True):
        rule, noun, name = operand.rule, operand.noun, operand.reuse_field
        reuses = view.sure(name) & ~waits
        fits: Mask = operand.size <= operand.room
        # The second core of a shared CBUF can use weights as they pass through for the first.
        fits |= (view.cores > 0) & bool(view.chip.shared_banks) & (rule is STALE_WEIGHTS)
        view.expect(rule, reuses & opens, name, 0, f"no earlier task of this job loaded {noun}")
        view.expect(rule, reuses & ~opens & ~fits, name, 0, f"the {noun} do not fit their banks")
        view.expect(rule, reuses & ~opens & fits & ~resident, name, 0, f"its banks do not hold these {noun}")


def _turns(view: Checker) -> tuple[Numbers, Numbers]:
    """The convolutions in the order in which they run, and for each task a number for the CBUF that it finds."""
    tasks = np.flatnonzero(view.convolves)
    if not view.chip.shared_banks:
        return tasks, view.chain_start
    jobs = np.repeat(np.arange(len(view.trace.jobs)), [len(job.tasks) for job in view.trace.jobs])
    ops = np.array([task.op or 0 for task in view.tasks], np.int64)
    numbers = np.arange(len(ops))
    within_op = numbers - np.maximum.accumulate(np.where(view.first | (ops != np.roll(ops, 1)), numbers, 0))
    several = np.array([job.cores > 1 for job in view.trace.jobs])[jobs]
    keys = view.cores, np.where(several, within_op, numbers), ops * several, jobs
    return tasks[np.lexsort([key[tasks] for key in keys])], jobs


def _operands(view: Checker) -> Iterator[_Operand]:
    """Features start at bank 0 and weights at bank DATA_BANK: the vendor's GRU keeps three sets of weights that way."""
    bank = view.chip.bank_bytes
    sizes = ("CNA_DATA_SIZE0.DATAIN_WIDTH", "CNA_DATA_SIZE0.DATAIN_HEIGHT", "CNA_DATA_SIZE1.DATAIN_CHANNEL")
    source = [view.buffers("CNA_FEATURE_DATA_ADDR"), *(view[name] for name in (view.input_walk.address, *sizes))]
    start, room = view.first_data_bank * bank, view["CNA_CBUF_CON0.DATA_BANK"] * bank
    yield _Operand(STALE_DATA, "input rows", "CNA_CBUF_CON0.DATA_REUSE", start, view.cbuf_input_bytes, room, source)

    size, room = view["CNA_WEIGHT_SIZE0.WEIGHT_BYTES"], view["CNA_CBUF_CON0.WEIGHT_BANK"] * bank
    source = [view.buffers("CNA_DCOMP_ADDR0"), view["CNA_DCOMP_ADDR0.DECOMPRESS_ADDR0"], size]
    yield _Operand(STALE_WEIGHTS, "weights", "CNA_CBUF_CON0.WEIGHT_REUSE", view.weights_start_byte, size, room, source)


def _find_resident(view: Checker, operands: list[_Operand], order: Numbers, owners: Numbers) -> Mask:
    """For each operand and task, whether the buffer holds that operand in its place when the task starts."""
    resident = np.zeros((len(operands), len(view.tasks)), bool)
    sources = [list(zip(*(values.tolist() for values in (*each.source, owners)), strict=True)) for each in operands]
    # The end and the source of each operand that is still whole, by its first byte.
    content: dict[int, tuple[int, tuple[int, ...]]] = {}
    for task in order.tolist():
        for number, operand in enumerate(operands):
            start, source = int(operand.start[task]), sources[number][task]
            end = start + int(min(operand.size[task], operand.room[task]))
            held_end, held_source = content.get(start, (start, ()))
            resident[number, task] = held_source == source and held_end >= end
            if not view[operand.reuse_field][task]:
                content = {first: held for first, held in content.items() if held[0] <= start or first >= end}
                content[start] = end, source
    return resident
