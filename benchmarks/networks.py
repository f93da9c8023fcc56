"""Whole networks from the vendor's compiler, run from their register streams."""

from __future__ import annotations

import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import Figure, Options, Unavailable
from benchmarks.software_npu import cpu_seconds, onnxruntime_run
from rkdiff.capture.vendor.compile import build_model, simulate, trace_of
from rkdiff.execute.runner import run_trace
from rkdiff.execute.software import native
from tests.support import networks

_LEARNED = "timm/resnet18.a1_in1k"
_ROUNDS = 15
_MOST_TIMES = {"ResNet-18": 2.5, "MobileNetV1": 3.5, "MobileNetV2": 5, "YOLO-style head": 5}
"""The goals for CPU time, as multiples of onnxruntime's."""
_RUN_ALONE = """
import sys
from rkdiff.capture.rknn import read_rknn
from rkdiff.execute.runner import run_trace
from rkdiff.workload.operands import noise
trace = read_rknn(open(sys.argv[1], "rb").read())
run_trace(trace, inputs=[noise(tensor.shape, 0) for tensor in trace.tensors_of("input")])
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def measure(options: Options) -> Iterator[Figure]:
    for name in _MOST_TIMES:
        if name == "ResNet-18" and not options.quick:
            yield from _network(name, _LEARNED, networks.resnet18(state=learned_weights()), options)
        else:
            build = networks.mobilenet_v1 if name == "MobileNetV1" else networks.NETWORKS[name]
            yield from _network(name, "seeded weights", build(options.quick), options)


def learned_weights() -> dict[str, Any]:
    try:
        from huggingface_hub import hf_hub_download
        from safetensors.numpy import load_file

        return load_file(hf_hub_download(_LEARNED, "model.safetensors"))
    except (ImportError, OSError) as error:
        raise Unavailable(f"{_LEARNED} needs huggingface_hub, safetensors and a download: {error}") from None


def _network(network: str, weights: str, model: bytes, options: Options) -> Iterator[Figure]:
    name = f"{network} ({'small, ' if options.quick else ''}{weights})"
    inputs = networks.noise_for(model, options.seed)
    samples = [list(networks.noise_for(model, options.seed + number).values()) for number in (1, 2)]
    peer = onnxruntime_run(model, inputs)
    expected = peer()
    for kind, calibration in ("fp16", []), ("int8", samples):
        build = build_model(model, calibration)
        trace = trace_of(build).schedule()
        ours = networks.least_cosine(networks.results(trace, model, inputs), expected)
        value = f"{ours:.6f}, from {len(trace.tasks)} tasks"
        if calibration:
            theirs = networks.least_cosine(simulate(model, list(inputs.values()), calibration), expected)
            baseline, goal, met = f"vendor's simulator: {theirs:.6f}", "within 0.01", ours >= theirs - 0.01
        else:
            baseline, goal, met = "", "0.999", ours >= 0.999
        yield Figure(f"{name}, {kind}: cosine against onnxruntime", value, baseline, goal, met)
        run = partial(run_trace, trace, inputs=inputs)
        yield _time(f"{name}, {kind}", run, peer, None if options.quick else _MOST_TIMES[network])
        if weights == _LEARNED:
            peak = _peak_megabytes(build.rknn)
            yield Figure(f"{name}, {kind}: peak memory of the process", f"{peak} MB", "", "under 1 GB", peak < 1000)


def _time(name: str, run: Callable[[], object], peer: Callable[[], object], goal: float | None) -> Figure:
    """The two take turns, so that a busy spell of the machine slows both."""
    rounds = [(cpu_seconds(run, 1), cpu_seconds(peer, 1)) for _ in range(_ROUNDS if goal else 2)]
    ours, theirs = (statistics.median(side) for side in zip(*rounds, strict=True))
    loops = "C" if native.loops() else "numpy"
    return Figure(
        f"{name}: median CPU time to load and run, with the loops in {loops}",
        f"{ours * 1e3:.0f} ms, {ours / theirs:.1f} times", f"onnxruntime float32, one thread: {theirs * 1e3:.1f} ms",
        f"at most {goal} times" if goal else "", ours <= goal * theirs if goal else None,
    )  # fmt: skip


def _peak_megabytes(rknn: bytes) -> int:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.rknn"
        path.write_bytes(rknn)
        return int(subprocess.check_output([sys.executable, "-c", _RUN_ALONE, path])) * 1024 // 10**6
