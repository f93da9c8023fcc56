"""The `.rknn` container, with its FlatBuffer, BSON attributes and task table."""

from collections.abc import Iterator

from fuzz.commands import STREAM_COMMANDS, CommandRunner
from fuzz.mutations import in_place
from fuzz.samples import SHAPES, compiled_ops, plain_trace, shared
from rkdiff.capture.rknn import read_rknn
from rkdiff.capture.vendor.compile import build_shape
from rkdiff.capture.vendor.environment import is_installed
from rkdiff.workload.shape import Shape
from tests.support.containers import rknn_model

mutate = in_place


def seeds() -> Iterator[bytes]:
    yield rknn_model()
    yield from (path.read_bytes() for path in shared("models/*.rknn", "cases/models/*.rknn"))
    if is_installed():
        yield from (build_shape(Shape.parse(name)).rknn for name in SHAPES[:5])
    yield from compiled_ops("max pool", "sine between convs", "flatten", "slice with a step")


def check(content: bytes, runner: CommandRunner) -> None:
    read_rknn(content)
    runner.run((*STREAM_COMMANDS, "diff {input} {input} --cores 2", "lint {input} --cores 3"), content, plain_trace())
