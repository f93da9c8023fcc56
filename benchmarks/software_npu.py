"""Whether the software NPU gives the right results for convolutions, and how fast beside onnxruntime."""

from __future__ import annotations

import sys
import time
import timeit
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import Figure, Options, Unavailable
from rkdiff.capture.vendor.compile import Target, compile_shape
from rkdiff.errors import RkdiffError
from rkdiff.execute.runner import prepare, run_trace
from rkdiff.execute.session import Session
from rkdiff.trace import Trace
from rkdiff.workload import operands, random_shapes
from rkdiff.workload.shape import Shape
from tests.support import executing, npu_tasks

_MOBILENET_SHAPES = 18
_RUNS = 15


def measure(options: Options) -> Iterator[Figure]:
    count = 10 if options.quick else 500
    yield _right("random one-op convolutions, half int8", islice(_random(options.seed), count))
    if options.shared is None:
        raise Unavailable("the listed shapes and board results need --shared")
    for name in "core", "community":
        shapes = executing.listed_shapes(options.shared / "shapes" / f"{name}.txt")[: 4 if options.quick else None]
        yield _right(f"{name} shapes", ((shape, compile_shape(shape)) for shape in shapes), share=1)
    yield _proven(sorted((options.shared / "proven").glob("*.npz"))[: 3 if options.quick else None])
    yield from _recording(options.shared / "mesa" / "board-depthwise")
    yield from _speed(executing.listed_shapes(options.shared / "shapes" / "core.txt")[-_MOBILENET_SHAPES:], options)


def _random(seed: int) -> Iterator[tuple[Shape, Trace]]:
    for index, drawn in enumerate(random_shapes.log_uniform(2000, seed)):
        shape = replace(drawn, int8=bool(index % 2))
        try:
            trace = compile_shape(shape, target=Target(cached=False))
        except RkdiffError:
            continue
        if [op.device for op in trace.ops if not op.type.endswith("Operator")] == ["npu"]:
            yield shape, trace


def _right(name: str, cases: Iterable[tuple[Shape, Trace]], share: float = 0.99) -> Figure:
    right = total = 0
    for shape, trace in cases:
        total += 1
        try:
            worst = max(executing.excess_error(trace, shape, job.cores) for job in trace.jobs)
            problem = f"{worst:.3g} times the rounding error" if worst > 1 else ""
        except RkdiffError as error:
            problem = str(error)
        right += not problem
        if problem:
            print(f"{shape}: {problem}", file=sys.stderr)
    return Figure(
        f"Vendor streams right on 1, 2 and 3 cores of the software NPU: {name}", f"{right} of {total}",
        "CPU reference", f"{share:.0%}", right >= share * total,
    )  # fmt: skip


def _proven(paths: list[Path]) -> Figure:
    errors = [executing.proven_error(path) for path in paths]
    same = sum(f"{mine:.4f}" == f"{logged:.4f}" for mine, logged in errors)
    rounded = sum(
        f"{_rounding_error(path):.4f}" == f"{logged:.4f}" for path, (_, logged) in zip(paths, errors, strict=True)
    )
    return Figure(
        "Regenerated open streams whose largest error is the one a board logged, to four decimals",
        f"{same} of {len(paths)}", f"the CPU's result rounded to fp16: {rounded}", "all", same == len(paths),
    )  # fmt: skip


def _rounding_error(path: Path) -> float:
    with np.load(path) as case:
        return float(np.abs(case["expected"].astype(np.float16) - case["expected"]).max())


def _recording(folder: Path) -> Iterator[Figure]:
    """The rule for padding in int8 depthwise was fitted to this recording, so bytes that it decides are set apart."""
    same = np.equal(*npu_tasks.depthwise_recording(folder)).reshape(4, 8, 8, 16)
    fitted = np.zeros_like(same)
    fitted[:2, :, :, 1::2] = True
    fitted[:, 1:-1, 1:-1] = False
    for name, chosen in (("that the fitted padding rule does not touch", ~fitted), ("in sample for that rule", fitted)):
        yield Figure(
            f"Bytes of a published int8 depthwise recording, {name}",
            f"{same[chosen].sum()} of {chosen.sum()}", "", "all", bool(same[chosen].all()),
        )  # fmt: skip


def _speed(shapes: list[Shape], options: Options) -> Iterator[Figure]:
    peer = stream = whole = 0.0
    for shape in shapes[:: 9 if options.quick else 1]:
        trace, inputs = compile_shape(shape).schedule(), {"input": operands.seeded_input(shape)}
        peer += cpu_seconds(onnxruntime_run(_model(shape), inputs))
        stream += _stream_seconds(trace, inputs)
        whole += cpu_seconds(partial(run_trace, trace, inputs=inputs))
    baseline = f"onnxruntime float32, one thread: {peer * 1e3:.1f} ms"
    yield Figure(
        "MobileNet's 18 shapes on the software NPU, CPU time",
        f"{stream * 1e3:.1f} ms, {stream / peer:.1f} times", baseline,
        "at most 10 times", stream <= 10 * peer,
    )  # fmt: skip
    yield Figure("... with loading, packing and unpacking", f"{whole * 1e3:.1f} ms, {whole / peer:.1f} times", baseline)


def _model(shape: Shape) -> bytes:
    from tests.support.networks import Graph

    graph = Graph(input=shape.input_shape)
    weights = graph.constant(operands.seeded_weights(shape))
    return graph.finish(graph.node("Conv", "input", weights, group=shape.groups))


def onnxruntime_run(model: bytes, inputs: dict[str, Any]) -> Callable[[], Any]:
    from tests.support.networks import cpu_session

    session = cpu_session(model)
    return lambda: session.run(None, inputs)


def _stream_seconds(trace: Trace, inputs: dict[str, Any]) -> float:
    """To execute a loaded stream, each time on a fresh NPU that has decoded no weights."""
    times = []
    for _ in range(_RUNS):
        with Session(trace) as session:
            prepare(session, inputs)
            times.append(cpu_seconds(session.run, 1))
    return min(times)


def cpu_seconds(work: Callable[[], object], runs: int = _RUNS) -> float:
    """The least CPU time of several runs on one thread, which other work on the machine disturbs least."""
    try:
        with _thread_pools().limit(limits=1):
            return min(timeit.repeat(work, timer=time.thread_time, repeat=runs, number=1))
    except ImportError:
        raise Unavailable("timing needs threadpoolctl") from None


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
