"""The software NPU, on sound traces whose register values are changed field by field."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from random import Random

from fuzz.commands import CommandRunner
from fuzz.mutations import number_near
from fuzz.samples import compiled_ops, generated, plain_trace
from rkdiff.capture.rknn import read_rknn
from rkdiff.decode.rockchip import register_of
from rkdiff.errors import RkdiffError
from rkdiff.execute.runner import attempt_trace
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import words_of
from rkdiff.trace import Task
from rkdiff.trace.storage import encode_trace, parse_trace

_OPS = (
    "add", "mul per channel", "prelu", "sigmoid", "conv leaky relu", "deconv 2x2", "max pool", "padded average pool",
    "global average pool", "transpose rows and columns", "transpose to nhwc", "resize linear", "expand", "pad",
)  # fmt: skip


def seeds() -> Iterator[bytes]:
    yield from map(encode_trace, generated())
    yield from (encode_trace(read_rknn(model).schedule()) for model in compiled_ops(*_OPS))


def mutate(content: bytes, random: Random) -> bytes:
    try:
        trace = parse_trace(content)
    except RkdiffError:
        return plain_trace()
    tasks = list(trace.tasks)
    at = random.randrange(len(tasks))
    for _ in range(random.choice((1, 2, 3, 6))):
        tasks[at] = _changed(tasks[at], random)
    return encode_trace(replace(trace, jobs=(replace(trace.jobs[0], tasks=tuple(tasks)),)))


def _changed(task: Task, random: Random) -> Task:
    words = words_of(task.commands).copy()
    at = random.randrange(len(words))
    offset, value, target = words[at].tolist()
    register = register_of(schema_of(), target, offset)
    if register is None or random.random() < 0.03:
        words[at] = random.choice(words)
    else:
        field = random.choice([field for field in register.fields if not field.reserved] or register.fields)
        words["value"][at] = field.insert(value, number_near(field.extract(value), random) & field.limit)
    return replace(task, commands=words.tobytes())


def check(content: bytes, runner: CommandRunner) -> None:
    trace = parse_trace(content)
    with suppress(RkdiffError):
        attempt_trace(trace)
    # Commands cost far more than the run itself.
    if len(content) % 8 == 0:
        runner.run(("lint {input}", "run {input}", "diff {other} {input}"), content, plain_trace())
