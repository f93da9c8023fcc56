"""Refuses, before a sweep starts, what would fail for every shape."""

from __future__ import annotations

import shutil
from collections.abc import Collection

from rkdiff.capture.shipped import path_of
from rkdiff.capture.vendor.environment import DEFAULT_VERSION, python_of
from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import DEFAULT_CHIP, MODELLED_CHIPS, chip_named
from rkdiff.sweep.rows import SweepPlan
from rkdiff.util.phrases import counted
from rkdiff.workload.names import Name


def check_plan(plan: SweepPlan, shapes: Collection[Name], compares: bool) -> None:
    """`compares` says that the results of comparing are asked for in some form."""
    if len(plan.toolkits) + bool(plan.program) > 2:
        raise RkdiffError("a sweep has two sides: give --vendor at most twice, or once with a command")
    if not plan.program and (plan.virtual or plan.timeout is not None):
        raise RkdiffError("--virtual and --timeout are for a command after --")
    if plan.program and not shutil.which(plan.program[0]):
        raise RkdiffError(f"{plan.program[0]}: there is no such program")
    chip = chip_named(plan.options.chip or DEFAULT_CHIP.name)
    if plan.has_one_side and (compares or plan.run or not plan.fields):
        raise RkdiffError(
            f"the open generator is for the {MODELLED_CHIPS}. For the {chip}, give --vendor twice or a command "
            "to compare with, or only --field and --export"
        )
    if (plan.options.cores or 1) > chip.cores:
        raise RkdiffError(f"--cores {plan.options.cores}: the {chip} has {counted(chip.cores, 'core')}")
    if not chip.floats and not all(shape.int8 for shape in shapes):
        raise RkdiffError(f"the {chip} runs no fp16 models: give --int8")
    all_shipped = chip is DEFAULT_CHIP and all(path_of(shape).is_file() for shape in shapes)
    for version in plan.toolkits or (DEFAULT_VERSION,):
        if version != DEFAULT_VERSION or not all_shipped:
            python_of(version)


def workers_for(plan: SweepPlan, wanted: int) -> int:
    """Use one worker when the user's program runs on a real NPU."""
    if plan.program and not plan.virtual:
        from rkdiff.execute.drivers import find_npu

        return 1 if find_npu() else wanted
    return wanted
