"""Whole networks from the vendor's compiler, run from their register streams."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import Figure, Options, Unavailable
from benchmarks.software_npu import cpu_seconds, onnxruntime_run
from rkdiff.capture.vendor.compile import build_model, simulate, trace_of
from rkdiff.execute.runner import run_trace
from rkdiff.trace import Trace
from tests.support import networks

_LEARNED = "timm/resnet18.a1_in1k"
_RUNS = 7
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
    for name in "MobileNetV2", "YOLO-style head":
        yield from _network(f"{name} (seeded weights)", networks.NETWORKS[name](options.quick), options)
    if options.quick:
        yield from _network("ResNet-18 (small)", networks.resnet18(small=True), options)
    else:
        yield from _network(f"ResNet-18 ({_LEARNED})", networks.resnet18(state=_learned_weights()), options, True)


def _learned_weights() -> dict[str, Any]:
    try:
        from huggingface_hub import hf_hub_download
        from safetensors.numpy import load_file

        return load_file(hf_hub_download(_LEARNED, "model.safetensors"))
    except (ImportError, OSError) as error:
        raise Unavailable(f"{_LEARNED} needs huggingface_hub, safetensors and a download: {error}") from None


def _network(name: str, model: bytes, options: Options, with_goals: bool = False) -> Iterator[Figure]:
    inputs = networks.noise_for(model, options.seed)
    samples = [list(networks.noise_for(model, options.seed + number).values()) for number in (1, 2)]
    peer = onnxruntime_run(model, inputs)
    expected, peer_seconds = peer(), cpu_seconds(peer, _RUNS)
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
        yield _time(f"{name}, {kind}", trace, inputs, peer_seconds, with_goals)
        if with_goals:
            peak = _peak_megabytes(build.rknn)
            yield Figure(f"{name}, {kind}: peak memory of the process", f"{peak} MB", "", "under 1 GB", peak < 1000)


def _time(name: str, trace: Trace, inputs: dict[str, Any], peer: float, with_goal: bool) -> Figure:
    seconds = cpu_seconds(lambda: run_trace(trace, inputs=inputs), _RUNS)
    return Figure(
        f"{name}: CPU time to load and run", f"{seconds * 1e3:.0f} ms, {seconds / peer:.1f} times",
        f"onnxruntime float32, one thread: {peer * 1e3:.1f} ms", "at most 15 times" if with_goal else "",
        seconds <= 15 * peer if with_goal else None,
    )  # fmt: skip


def _peak_megabytes(rknn: bytes) -> int:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.rknn"
        path.write_bytes(rknn)
        return int(subprocess.check_output([sys.executable, "-c", _RUN_ALONE, path])) * 1024 // 10**6
