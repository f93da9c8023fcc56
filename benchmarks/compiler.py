"""The open generator against the vendor's compiler on named ops and on whole networks.

`--peer yolov8n=FILE` is an ONNX export of YOLOv8n, and `--peer photos=FOLDER` has JPEG files for ResNet-18.
"""

from __future__ import annotations

import json
import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.harness import Figure, Options, Unavailable
from benchmarks.networks import learned_weights
from rkdiff.capture.vendor.compile import DEFAULT_TARGET, Target, compile_model, compile_shape
from rkdiff.capture.vendor.model_options import ModelOptions
from rkdiff.capture.vendor.process import CompilerError, compiler
from rkdiff.capture.vendor.settings import by_step
from rkdiff.capture.vendor.source_model import open_model
from rkdiff.emit.generate import generate, generate_model
from rkdiff.layout.quantise import scales_of
from rkdiff.trace import Trace
from rkdiff.trace.storage import save_trace
from rkdiff.virtual.device import VirtualNpu
from rkdiff.workload.input_spec import InputSpec, Pixels
from rkdiff.workload.inputs import read_inputs
from rkdiff.workload.named_op import KINDS
from rkdiff.workload.random_shapes import named_ops
from tests.support import emitting, networks
from tests.support.random_graphs import transformer_block
from tests.support.random_networks import random_network
from tests.support.virtual_npu import python_on

_FRESH = Target(cached=False)
_TOOLKIT = f"toolkit {_FRESH.version}"
_TYPES = {"fp16": False, "int8": True}
_CORES = (1, 2, 3)
_NECK_ENDS = [f"/model.{layer}/cv2/act/Mul" for layer in (15, 18, 21)]
_ROUNDS = 3
_IMAGENET = Pixels((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
_CLASSIFY = """
import sys, numpy
from contextlib import closing
from rkdiff.execute.drivers import open_board
from rkdiff.execute.runner import run_trace
from rkdiff.sources import open_source
trace = open_source(sys.argv[1])
with closing(open_board(timeout=60)) as device:
    runs = (run_trace(trace, device, [image]).values() for image in numpy.load(sys.argv[2]))
    print([int(output.values.argmax()) for output, in runs])
"""


def measure(options: Options) -> Iterator[Figure]:
    yield from named(options)
    yield from random_networks(options)
    yield from published(options)


def named(options: Options) -> Iterator[Figure]:
    count = 2 if options.quick else 300
    for kind in KINDS:
        same: Counter[str] = Counter()
        for label, int8 in _TYPES.items():
            for name in named_ops(kind, count, options.seed, int8):
                try:
                    theirs = compile_shape(name, target=_FRESH).schedule()
                    equal = emitting.match(generate(name, scales=scales_of(theirs)), theirs).constants
                except CompilerError:
                    equal = False
                same[label] += equal
                if not equal:
                    print(f"{name}: differs", file=sys.stderr)
        value = ", ".join(f"{label} {same[label]} of {count}" for label in _TYPES)
        met = min(same.values()) >= 0.98 * count
        yield Figure(
            f"Random sizes of {kind} that equal the vendor's, words and constants", value, _TOOLKIT, "98%", met
        )


def random_networks(options: Options) -> Iterator[Figure]:
    count = 2 if options.quick else 200
    for label, int8 in _TYPES.items():
        found: dict[int, list[emitting.Match]] = {cores: [] for cores in _CORES}
        clean, ratios = 0, []
        for seed in range(options.seed, options.seed + count):
            ours, theirs = _both(model := random_network(seed), int8)
            for cores in _CORES:
                found[cores].append(emitting.match(ours[cores], theirs.schedule(cores)))
                if not found[cores][-1].words:
                    print(f"network {seed}, {label}, {cores} cores: differs", file=sys.stderr)
            clean += not emitting.lint_errors(ours[1 + seed % 3])
            mine, vendors = _errors(model, ours[1 + seed % 3], theirs.schedule(1))
            ratios.append(mine / vendors)
        for cores, matches in found.items():
            words, constants, same, tasks = map(sum, zip(*matches, strict=True))
            value = f"{words} of {count} in all words, {constants} also in constants; {same:,} of {tasks:,} tasks"
            plain = cores == 1 and not int8
            met = constants >= 0.8 * count and same >= 0.95 * tasks if plain else same >= 0.9 * tasks
            goal = "80%; 95% of tasks" if plain else "90% of tasks"
            yield Figure(f"Random networks that equal the vendor's: {label}, {cores}-core", value, _TOOLKIT, goal, met)
        yield Figure(
            f"Random networks, {label}: lint, and error against onnxruntime",
            f"{clean} of {count} pass; at worst {max(ratios):.2f} times the vendor's error", "the vendor's stream",
            "all; 1.1 times", clean == count and max(ratios) <= 1.1,
        )  # fmt: skip


def published(options: Options) -> Iterator[Figure]:
    resnet = networks.resnet18(small=True) if options.quick else networks.resnet18(state=learned_weights())
    yield from _equal("ResNet-18", resnet)
    yield from _equal("MobileNetV2, seeded weights", networks.mobilenet_v2(options.quick))
    yield from _as_close("Transformer block", transformer_block() if options.quick else transformer_block(197, 192, 3))
    if missing := {"yolov8n", "photos"} - options.peers.keys():
        raise Unavailable(f"the rest needs --peer {missing.pop()}=PATH")
    export, size = options.peers["yolov8n"].read_bytes(), {"": (1, 3, 640, 640)}
    neck, whole = (open_model(export, None, ModelOptions(shapes=size, outputs=cut), 0) for cut in (_NECK_ENDS, []))
    yield from _equal("YOLOv8n's backbone and neck", neck.content)
    yield from _as_close("YOLOv8n", whole.content)
    yield from _top_classes(resnet, sorted(options.peers["photos"].glob("*.jpg")))


def _both(model: bytes, int8: bool) -> tuple[dict[int, Trace], Trace]:
    """The open schedules, with the vendor's scales, and the vendor's build."""
    theirs = compile_model(model, [list(networks.noise_for(model).values())] if int8 else (), _FRESH)
    scales = scales_of(theirs) if int8 else None
    return {cores: generate_model(model, cores=cores, scales=scales) for cores in _CORES}, theirs


def _errors(model: bytes, *traces: Trace) -> list[float]:
    inputs = networks.noise_for(model)
    expected = networks.cpu_session(model).run(None, inputs)
    return [emitting.relative_error(networks.results(trace, model, inputs), expected) for trace in traces]


def _equal(name: str, model: bytes) -> Iterator[Figure]:
    for label, int8 in _TYPES.items():
        ours, theirs = _both(model, int8)
        found = [emitting.match(ours[cores], theirs.schedule(cores)) for cores in _CORES]
        value = ", ".join(f"{each.same_tasks} of {each.tasks}" for each in found)
        value += f"; constants {'equal' if found[0].constants else 'differ'}"
        met = all(each.same_tasks >= 0.9 * each.tasks for each in found) and (int8 or found[0].constants)
        goal = "90%" if int8 else "all on one core; 90%"
        yield Figure(f"{name}, {label}: tasks that equal the vendor's on 1, 2 and 3 cores", value, _TOOLKIT, goal, met)
        if not int8:
            mine, vendors = map(emitting.feature_bytes, (ours[1], theirs))
            value = f"{mine:,} bytes, {mine / vendors:.2f} times"
            yield Figure(f"{name}: feature memory", value, f"{vendors:,} bytes", "1.1 times", mine <= 1.1 * vendors)
    yield _time(name, model)


def _as_close(name: str, model: bytes) -> Iterator[Figure]:
    """Each side calibrates for itself."""
    for label, int8 in _TYPES.items():
        samples = [list(networks.noise_for(model).values())] if int8 else ()
        ours, theirs = generate_model(model, calibration=samples), compile_model(model, samples, _FRESH).schedule()
        (mine, vendors), errors = _errors(model, ours, theirs), len(emitting.lint_errors(ours))
        title = f"{name}, {label}: relative error against onnxruntime"
        value = f"{mine:.2e} in {len(ours.tasks)} tasks, {errors} lint errors"
        baseline = f"the vendor's stream: {vendors:.2e} in {len(theirs.tasks)}"
        yield Figure(title, value, baseline, "1.1 times", mine <= 1.1 * vendors and not errors)


def _time(name: str, model: bytes) -> Figure:
    """Both start from the ONNX file's bytes in a process that has compiled before. The toolkit's log is off."""
    toolkit, mine, vendors = compiler(_FRESH.version), [], []
    settings = {"model": "model.onnx", "dataset": None, "verbose": False}
    for _ in range(_ROUNDS):
        with toolkit.job_folder() as folder:
            (folder / "model.onnx").write_bytes(model)
            start = _children_seconds()
            toolkit.build(folder, {**settings, **by_step({"target_platform": DEFAULT_TARGET.chip})})
            vendors.append(_children_seconds() - start)
        start = time.process_time()
        generate_model(model)
        mine.append(time.process_time() - start)
    ours, theirs = median(mine), median(vendors)
    value = f"{ours * 1000:.0f} ms, 1/{theirs / ours:.0f}"
    return Figure(f"{name}: CPU time to compile", value, f"{theirs * 1000:.0f} ms", "1/10", 10 * ours <= theirs)


def _children_seconds() -> float:
    """The CPU time so far of the child processes that are still running."""
    children = [pid for path in Path("/proc/self/task").glob("*/children") for pid in path.read_text().split()]
    columns = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in children)
    return sum(int(user) + int(system) for user, system in (row[11:13] for row in columns)) / os.sysconf("SC_CLK_TCK")


def _top_classes(model: bytes, photos: list[Path]) -> Iterator[Figure]:
    session, trace = networks.cpu_session(model), generate_model(model)
    spec = InputSpec("input", trace.tensors_of("input")[0].shape)
    images = np.stack([read_inputs([spec], [str(photo)], 0, _IMAGENET)["input"] for photo in photos])
    expected = [int(session.run(None, {"input": image})[0].argmax()) for image in images]
    with tempfile.TemporaryDirectory() as folder:
        save_trace(trace, Path(folder, "model.rktrace"))
        np.save(Path(folder, "images.npy"), images)
        for driver in "rknpu", "rocket":
            with VirtualNpu([driver]) as npu:
                found = json.loads(python_on(npu, _CLASSIFY, f"{folder}/model.rktrace", f"{folder}/images.npy"))
            same = sum(a == b for a, b in zip(found, expected, strict=True))
            value, title = f"{same} of {len(photos)} photos", f"ResNet-18's top class through the virtual {driver}"
            yield Figure(title, value, "onnxruntime", "all", same == len(photos))
