"""Runs convolutions on a device and says whether they come out as on the software NPU."""

import numpy as np

from rkdiff.execute.runner import run_trace
from rkdiff.sources import SourceOptions, open_source
from rkdiff.workload import operands
from rkdiff.workload.shape import Shape

SMALL = "open:b1_c16_h8_w8_oc16_k3"
CHAINED = "vendor:b1_c32_h112_w112_oc64_wic32_k1x1_g1"
"""Shipped, with deltas."""


def agrees(device, source=SMALL, cores=1):
    trace = open_source(source, SourceOptions(cores=cores))
    inputs = [operands.seeded_input(Shape.parse(trace.origin.shape))]
    (there,), (here,) = (run_trace(trace, where, inputs).values() for where in (device, None))
    return np.array_equal(there.values, here.values)


def network_agrees(device, path, cores=1):
    trace, random = open_source(path, SourceOptions(cores=cores)), np.random.default_rng(0)
    inputs = [random.normal(size=tensor.shape).astype(np.float32) for tensor in trace.tensors_of("input")]
    there, here = (run_trace(trace, where, inputs) for where in (device, None))
    return all(np.array_equal(there[name].values, output.values) for name, output in here.items())
