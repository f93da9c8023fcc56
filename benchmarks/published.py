"""`layers` on published models, its advice on one of them, and its time and memory against an earlier release's.

`--peer models=FOLDER` names a folder in which each NAME.onnx has its input in NAME.npz. The advice is tried on each
model that also has the folders NAME.calibration, NAME.inputs and NAME.unseen. `--peer release=CHECKOUT` is the release.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.harness import CHECKOUT, Figure, Options, Unavailable

_TIMED_MODEL = "yolov8n"


class Measured(NamedTuple):
    report: dict[str, Any]
    seconds: float
    """CPU time, with that of the compiler."""
    megabytes: float


def measure(options: Options) -> Iterator[Figure]:
    if "models" not in options.peers:
        raise Unavailable("this needs --peer models=FOLDER")
    models = sorted(options.peers["models"].absolute().glob("*.onnx"))
    for model in models[: 1 if options.quick else None]:
        yield from (verdicts(model, precision) for precision in ("fp16", "int8"))
        if model.with_suffix(".unseen").is_dir():
            yield from advice(model)
        if model.stem == _TIMED_MODEL and "release" in options.peers:
            yield from speed(model, options.peers["release"].absolute())


def verdicts(model: Path, precision: str) -> Figure:
    report = layers(model, "--input", model.with_suffix(".npz"), *(["--int8"] if precision == "int8" else [])).report
    counts = Counter(layer["verdict"] for layer in report["layers"] if layer["verdict"] not in ("exact", "rounding"))
    defects = [layer for layer in report["layers"] if layer["verdict"] == "defect"]
    unknown = sum(all(clue["source"] != "known fault" for clue in layer["clues"]) for layer in defects)
    found = [f"{count} {verdict}" for verdict, count in counts.items()]
    return Figure(
        f"{model.stem}, {precision}",
        ", ".join([f"{len(report['layers'])} layers", f"cosine {_least_cosine(report):.5f}", *found]),
        goal="none unchecked, and a known cause for each defect",
        met=not report["unchecked"] and not unknown,
    )


def advice(model: Path) -> Iterator[Figure]:
    quantised = model, "--calibration", model.with_suffix(".calibration")
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder, "settings.json")
        report = layers(*quantised, "--input", model.with_suffix(".inputs"), "--advise", settings).report
        unseen = [
            _least_cosine(layers(*quantised, "--input", model.with_suffix(".unseen"), *more).report)
            for more in ((), ("--config", settings))
        ]
    moved, total = report["advice"]["float_layers"], len(report["layers"])
    seen = report["advice"]["cosine_before"], report["advice"]["cosine_after"]
    for inputs, (before, after) in (("the inputs that it was given", seen), ("other inputs", unseen)):
        share = (after - before) / (1 - before)
        yield Figure(
            f"{model.stem}: least cosine after the advice, on {inputs}",
            f"{after:.4f}, which recovers {share:.0%}, with {moved} of {total} layers in fp16",
            f"{before:.4f} (all int8)",
            "half, with at most a fifth",
            share >= 0.5 and 5 * moved <= total,
        )


def speed(model: Path, release: Path) -> Iterator[Figure]:
    with np.load(model.with_suffix(".npz")) as arrays:
        shapes = [f"--shape={name}={','.join(map(str, array.shape))}" for name, array in arrays.items()]
    arguments = model, "--input", model.with_suffix(".npz"), *shapes
    with tempfile.TemporaryDirectory() as cache:
        for build in ("first run, with an empty cache", "second run"):
            ours, theirs = (layers(*arguments, checkout=checkout, cache=cache) for checkout in (CHECKOUT, release))
            yield Figure(
                f"{model.stem}, fp16: CPU time and peak memory, {build}",
                *(f"{each.seconds:.1f} s, {each.megabytes:.0f} MB" for each in (ours, theirs)),
                "half the time, and under 1,000 MB",
                2 * ours.seconds <= theirs.seconds and ours.megabytes < 1000,
            )


def layers(*arguments: object, checkout: Path = CHECKOUT, cache: str | None = None) -> Measured:
    command = [sys.executable, "-m", "rkdiff", "layers", "--json", *map(str, arguments)]
    variables = {**os.environ, "OPENBLAS_NUM_THREADS": "1", **({"XDG_CACHE_HOME": cache} if cache else {})}
    with subprocess.Popen(command, cwd=checkout, env=variables, stdout=subprocess.PIPE) as child:
        assert child.stdout
        output = child.stdout.read()
        usage = os.wait4(child.pid, 0)[2]
    if not output:
        raise Unavailable(f"layers gave no report on {arguments[0]}")
    return Measured(json.loads(output), usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def _least_cosine(report: dict[str, Any]) -> float:
    return float(min(output["cosine"] for output in report["outputs"]))
