"""What would fail for every shape of a sweep, or only at its end, is found before it starts."""

from __future__ import annotations

import shutil
from collections.abc import Collection

from rkdiff.capture.shipped import path_of
from rkdiff.capture.vendor.environment import DEFAULT_VERSION, python_of
from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import DEFAULT_CHIP
from rkdiff.sweep.rows import Plan
from rkdiff.workload.shape import Shape


def check_plan(plan: Plan, shapes: Collection[Shape]) -> None:
    if len(plan.toolkits) + bool(plan.program) > 2:
        raise RkdiffError("a sweep has two sides: give --vendor at most twice, or once with a command")
    if not plan.program and (plan.virtual or plan.timeout is not None):
        raise RkdiffError("--virtual and --timeout are for a command after --")
    if plan.program and not shutil.which(plan.program[0]):
        raise RkdiffError(f"{plan.program[0]}: there is no such program")
    own_chip = plan.options.chip in (None, DEFAULT_CHIP.name)
    if not own_chip and len(plan.toolkits) < 2 and not plan.program:
        raise RkdiffError(f"the open generator is for the {DEFAULT_CHIP.name}; for another chip, give --vendor twice")
    all_shipped = own_chip and all(path_of(shape).is_file() for shape in shapes)
    for version in plan.toolkits or (DEFAULT_VERSION,):
        if version != DEFAULT_VERSION or not all_shipped:
            python_of(version)


def workers_for(plan: Plan, wanted: int) -> int:
    """Programs that use a real NPU take turns."""
    if plan.program and not plan.virtual:
        from rkdiff.execute.drivers import find_npu

        return 1 if find_npu() else wanted
    return wanted
