"""Evaluates the formulas that `rkdiff infer` prints as a user's script would: with Python's own `eval`."""

from rkdiff.infer.quantities import columns_of
from rkdiff.util.integers import ceil_div, round_up


def value_of(formula, **variables):
    return eval(
        formula, {"__builtins__": {}, "min": min, "max": max, "ceil_div": ceil_div, "round_up": round_up}, variables
    )


def variables_of(shape, zero_points=(0, 0)):
    return {name: int(column[0]) for name, column in columns_of([shape], [zero_points]).items()}
