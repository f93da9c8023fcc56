"""Checks of the software NPU that tests and benchmarks share."""

import numpy as np

from rkdiff.execute.reference import reference
from rkdiff.execute.runner import run_trace
from rkdiff.execute.software import SoftwareNpu
from rkdiff.workload import operands
from rkdiff.workload.shape import Shape

INT8_STEPS = 0.6
"""Half a step of rounding, and a little for the 15 bits of the requantising multipliers."""


def excess_error(trace, shape, cores=None, seed=0):
    """The largest error over what rounding allows: at most 1 when the stream gives the reference result."""
    (output,) = run_trace(trace, inputs=[operands.seeded_input(shape, seed)], cores=cores).values()
    expected = reference(shape, seed, input_tensor=trace.tensors_of("input")[0])
    if output.unwritten.any():
        return np.inf
    if shape.int8:
        steps = np.clip(expected / output.tensor.scales[0] + output.tensor.zero_points[0], -128, 127)
        return np.abs(steps - output.raw).max() / INT8_STEPS
    allowed = np.abs(expected) * 2.0**-11 + np.abs(expected).max() * 2.0**-18 + 2.0**-24
    return np.nan_to_num(np.abs(output.values - expected) / allowed, nan=np.inf).max()


def listed_shapes(path):
    return list(dict.fromkeys(Shape.parse(line) for line in path.read_text().split()))


def proven_error(path):
    """The largest error of a case's submits on the software NPU, and the one that a board logged for it."""
    with np.load(path) as file:
        case = dict(file)
    npu, result = SoftwareNpu(), np.zeros_like(case["expected"])
    for index, words in enumerate(case["words"]):
        address = int(case["tasks"][index][-1])
        npu.map(address, words.copy())
        for name in "input", "weight":
            start, length = case[f"{name}_span"][index]
            content = np.zeros(4 << 20, np.uint8)
            content[:length] = case[f"{name}_bytes"][start : start + length]
            npu.map(int(case[f"{name}_base"][index]), content)
        raw = np.zeros(int(case["output_size"][index]) // 2, np.float16)
        npu.map(int(case["output_base"][index]), raw)
        npu.run(address, len(words), 1)
        npu.close()
        mine = case["out_submit"] == index
        result[mine] = raw[case["out_element"][mine]]
    return float(np.abs(result - case["expected"]).max()), float(case["logged_max_diff"])
