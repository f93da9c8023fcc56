"""Rules for values that were cut down to fit their field."""

from __future__ import annotations

import json

import numpy as np

from rkdiff.decode.overflows import find_overflows
from rkdiff.decode.view import Numbers
from rkdiff.linter.checker import Checker
from rkdiff.linter.finding import Rule
from rkdiff.trace import Op

OVERFLOW = Rule("overflow", "error", "The task computes with what is left of the value, so its result is wrong.")


def check(view: Checker) -> None:
    _check_stride(view, "X", "WIDTH", "LEFT")
    _check_stride(view, "Y", "HEIGHT", "TOP")
    named = {finding.field for finding in view.findings if finding.rule == OVERFLOW.name}
    for overflow in find_overflows(view.trace.log):
        if (field := overflow.field) and field.full_name not in named:
            holds = np.isin(view.state.field(field), [value & field.limit for value in overflow.values])
            problem = f"The compiler reported that {overflow.message}."
            view.report(OVERFLOW, holds & view.sure(field.register), field.full_name, problem)


def _check_stride(view: Checker, axis: str, size: str, side: str) -> None:
    """The op states the stride; without one, an output far too small for its input gives it away."""
    name = f"CNA_CONV_CON3.CONV_{axis}_STRIDE"
    stride, most = view[name], view.field(name).limit
    span = view.span(axis)
    room = view[f"CNA_DATA_SIZE0.DATAIN_{size}"] + view[f"CNA_PAD_CON0.PAD_{side}"] - span
    steps = view[f"CORE_DATAOUT_SIZE_0.DATAOUT_{size}"] - 1
    # The width of packed pixels is loaded with their rows' padding, which no window needs to reach.
    padding = np.where(view.packed & (axis == "X"), view.chip.atom_bytes - 1, 0)
    least = np.maximum(room - padding, 0) // (steps + 1) + 1
    implied = least + (stride - least) % (most + 1)
    agreed = steps + 1 == view[f"DPU_DATA_CUBE_{size}.{size}"]
    fits_sizes = agreed & (steps > 0) & (implied * steps < room + span)
    stated = _stated_strides(view, axis)
    wanted = np.where(stated > 0, np.where(stated & most == stride, stated, 0), np.where(fits_sizes, implied, 0))
    sure = view.sure(name, "CNA_DATA_SIZE0", "CNA_WEIGHT_SIZE2", "CORE_DATAOUT_SIZE_0")

    def problem(task: int) -> str:
        source = "The op has" if stated[task] else "The input and output sizes call for"
        return (
            f"{source} a stride of {wanted[task]}, but CONV_{axis}_STRIDE holds at most {most} and is {stride[task]}. "
            "No value is right: split the convolution, or fold the stride into the channels."
        )

    cut = sure & (steps > 0) & (wanted > most) & ~view.on("CNA_CONV_CON1.DECONV")
    view.report(OVERFLOW, cut, name, problem)
    # A stride of 0 over an input no larger than the kernel is how the vendor broadcasts.
    problem_at_zero = f"CONV_{axis}_STRIDE is 0 and should be the stride, 1 to {most}."
    view.report(OVERFLOW, sure & (steps > 0) & (stride == 0) & (room > 0) & ~cut, name, problem_at_zero)


def _stated_strides(view: Checker, axis: str) -> Numbers:
    strides = dict(enumerate(_stride_of(op, axis) for op in view.trace.ops))
    return np.array([0 if task.op is None else strides.get(task.op, 0) for task in view.tasks], np.int64)


def _stride_of(op: Op, axis: str) -> int:
    try:
        rows, columns = json.loads(op.attributes["strides"])
        return int(np.int32(columns if axis == "X" else rows)) if op.type.startswith("Conv") else 0
    except (KeyError, TypeError, ValueError, OverflowError):
        return 0
