"""Rules for how tasks are linked and handed to the driver."""

from __future__ import annotations

import numpy as np

from rkdiff.decode.rockchip import register_of
from rkdiff.hardware.words import WRITE_FLAG
from rkdiff.linter.checker import Checker
from rkdiff.linter.finding import Finding, Rule

BROKEN_LINK = Rule("broken-link", "error", "The job stalls after this task.")
_LONG_LINK = BROKEN_LINK.as_warning(
    "The words that follow that task are fetched too; one such stream passes on a board."
)
OPEN_CHAIN = Rule(
    "open-chain", "note", "The vendor's runtime does this too; one report has later jobs corrupted by it."
)
NO_PING_PONG = Rule("no-ping-pong", "error", "Later tasks are reported to repeat the first one's result.")
INTEGER_CHAIN = Rule(
    "integer-chain",
    "note",
    "One report has the later tasks of such a chain wrong, although the vendor's compiler makes them too.",
)
NO_INTERRUPT = Rule("no-interrupt", "error", "The driver never hears that the job ended, and times out.")
CORE_RANGES = Rule("core-ranges", "error", "Empty or misplaced task ranges are reported to panic or lock the kernel.")
UNKNOWN_REGISTER = Rule("unknown-register", "warning", "Its effect is not known; the target may be wrong.")

_LINK, _LENGTH = "PC_BASE_ADDRESS.PC_SOURCE_ADDR", "PC_REGISTER_AMOUNTS.PC_DATA_AMOUNT"
_MOST_UNKNOWN = 20
_INTERRUPTS = {"CNA": ("CNA_FEATURE", "CNA_WEIGHT", "CNA_CSC"), "CORE": ("CORE",), "DPU": ("DPU",), "PPU": ("PPU",)}


def check(view: Checker) -> None:
    if view.follows_links:
        _check_links(view)
        _check_chained_tasks(view)
    _check_interrupts(view)
    if view.trace.origin.kind != "dump":  # A dump has words, but not the submit's ranges.
        _check_cores(view)
    _check_known_registers(view)


def _check_links(view: Checker) -> None:
    links, lengths, closed = view[_LINK], view.link_amount, view.started
    for name, values in ((_LINK, links), (_LENGTH, lengths)):
        problem = f"The last task of a chain should leave {name.partition('.')[2]} at 0."
        view.report(OPEN_CHAIN, view.last & (values != 0), name, problem, int(view.field(name).minus_one))
    if view.trace.omits_zeros:
        return
    # A network's multi-core schedule borrows whole ops from the one-core chain, so links hold only within an op.
    ops = np.array([-1 if task.op is None else task.op for task in view.tasks], np.int64)
    shared = np.repeat([job.cores > 1 for job in view.trace.jobs], [len(job.tasks) for job in view.trace.jobs])
    linked = closed & ~view.last & ~view.rewritten & ~(shared.astype(bool) & (ops != np.roll(ops, -1)))
    offsets = np.roll(np.array([task.offset for task in view.tasks], np.int64), -1)
    counts = np.roll(view.word_counts, -1)
    amounts = np.array([view.chip.link_amount(count) for count in counts.tolist()], np.int64)
    view.report(
        BROKEN_LINK, linked & (links != offsets), _LINK,
        lambda task: f"The link is {links[task]:#x} and should be {offsets[task]:#x}, where task {task + 1} lies.",
        offsets,
    )  # fmt: skip
    for rule, wrong in ((BROKEN_LINK, lengths < amounts), (_LONG_LINK, lengths > amounts)):
        view.report(
            rule, linked & np.roll(closed, -1) & wrong, _LENGTH,
            lambda task: f"PC_DATA_AMOUNT is {lengths[task]} and should be {amounts[task]}: "
            f"task {task + 1} has {counts[task]} words.",
            amounts + view.field(_LENGTH).minus_one,
        )  # fmt: skip


def _check_chained_tasks(view: Checker) -> None:
    for register in ("DPU_S_POINTER", "DPU_RDMA_RDMA_S_POINTER"):
        _check_pointer(view, register)
    view.report(
        INTEGER_CHAIN, view.integer & np.roll(view.integer, 1) & ~view.first, "CNA_CONV_CON1.PROC_PRECISION",
        "An integer task follows another in one start. If it comes out wrong, submit them one by one.",
    )  # fmt: skip


def _check_pointer(view: Checker, name: str) -> None:
    register, parts = view.schema.register(name), ("POINTER_PP_EN", "EXECUTER_PP_EN", "POINTER_PP_MODE")
    needed, right = view.chained & view.runs(register.block), register.pack(**dict.fromkeys(parts, 1))
    view.report(
        NO_PING_PONG, needed & ~view.writes(name), f"{name}.{parts[0]}",
        f"A chained task should write {right:#x} to {name}; this one does not write it.", 1,
    )  # fmt: skip
    # Vendor tasks that use the lookup table reset the pointers instead.
    unreported = needed & view.writes(name) & ~view.on(f"{name}.POINTER_PP_CLEAR")
    for part in parts:
        view.expect(NO_PING_PONG, unreported, f"{name}.{part}", 1, f"a chained task needs {name} = {right:#x}")
        unreported = unreported & view.on(f"{name}.{part}")


def _check_interrupts(view: Checker) -> None:
    def bits(block: str) -> int:
        names = (f"PC_INTERRUPT_MASK.{event}_{group}" for event in _INTERRUPTS[block] for group in (0, 1))
        return sum(view.field(name).mask for name in names)

    raised = np.sum([view.runs(block) * bits(block) for block in _INTERRUPTS], axis=0)
    masks = np.array([-1 if task.interrupt_mask is None else task.interrupt_mask for task in view.tasks], np.int64)
    silent = view.last & (masks >= 0) & (masks & raised == 0)
    pools = view.runs("PPU")
    right = np.where(pools, bits("PPU"), bits("DPU"))

    def problem(task: int) -> str:
        return f"The last task raises nothing in its int_mask, {masks[task]:#x}, which should be {right[task]:#x}."

    view.report(NO_INTERRUPT, silent & ~pools, "PC_INTERRUPT_MASK.DPU_0", problem)
    view.report(NO_INTERRUPT, silent & pools, "PC_INTERRUPT_MASK.PPU_0", problem)


def _check_cores(view: Checker) -> None:
    first = 0
    for job in view.trace.jobs:
        cores = [task.core for task in job.tasks]
        # Where a compiler cannot split an op, its schedule for several cores is a submit to one.
        needed = 1 if view.trace.origin.kind in ("vendor", "open") and not any(cores) else job.cores
        if job.cores > 1 and job.tasks and (len(set(cores)) != needed or cores != sorted(cores)):
            counts = ", ".join(str(cores.count(core)) for core in range(max(job.cores, max(cores) + 1)))
            problem = (
                f"A job for {job.cores} cores gives them {counts} tasks. Each needs one range with at least one task: "
                "subcore_task[0] and [1] for two cores, [2] to [4] for three."
            )
            name, severity, consequence = CORE_RANGES
            view.findings.append(Finding(severity, name, (first,), "", problem, consequence))
        first += len(job.tasks)


def _check_known_registers(view: Checker) -> None:
    def report(columns: list[int], field: str, problem: str) -> None:
        tasks = tuple(np.flatnonzero(view.state.written[:, columns].any(axis=1)).tolist())
        name, severity, consequence = UNKNOWN_REGISTER
        view.findings.append(Finding(severity, name, tasks, field, problem, consequence))

    # A word whose target has the write flag and no block reaches nothing. Programs pad their tasks with such words.
    filler = register_of(view.schema, WRITE_FLAG, 0)
    registers = enumerate(view.state.registers)
    unknown = [column for column, register in registers if register.notes.get("unknown") and register is not filler]
    for column in unknown[:_MOST_UNKNOWN]:
        register = view.state.registers[column]
        problem = f"{register.block} has no register at {register.offset:#06x} that rkdiff knows."
        report([column], register.fields[0].full_name, problem)
    if rest := unknown[_MOST_UNKNOWN:]:
        report(rest, "", f"The stream writes {len(rest):,} more unknown registers; these words may not be commands.")
