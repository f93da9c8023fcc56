"""Arrays and images for `--input`, and the output that a program leaves in its folder of operands."""

import io
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from random import Random

import numpy as np

from fuzz.commands import CommandRunner
from fuzz.mutations import in_place, in_text
from rkdiff.compare.expectation import operands_of
from rkdiff.compare.programs.folder import with_left_outputs
from rkdiff.emit.generate import generate
from rkdiff.errors import RkdiffError
from rkdiff.workload.input_spec import InputSpec
from rkdiff.workload.inputs import read_inputs
from rkdiff.workload.shape import Shape

_SHAPE = "c3_h4_w4_oc3_k1"
_TRACE = generate(Shape.parse(_SHAPE))
_VALUES = np.linspace(0, 1, 48).reshape(1, 3, 4, 4)
_NPY_HEADER = slice(10, 128)


def seeds() -> Iterator[bytes]:
    for save, dtype in ((np.save, "f4"), (np.save, ">f8"), (np.savez, "f2"), (np.savez_compressed, "u1")):
        save(file := io.BytesIO(), _VALUES.astype(dtype))
        yield file.getvalue()
    if find_spec("PIL"):
        from PIL import Image

        for kind, white in (("PNG", np.uint16(65535)), ("TIFF", np.float32(1)), ("JPEG", np.uint8(255))):
            Image.fromarray((_VALUES[0, 0] * white).astype(white.dtype)).save(file := io.BytesIO(), kind)
            yield file.getvalue()


def mutate(content: bytes, random: Random) -> bytes:
    if not content.startswith(b"\x93NUMPY") or random.random() < 0.3:
        return in_place(content, random)
    header = in_text(content[_NPY_HEADER], random)[:60_000]
    return content[:8] + len(header).to_bytes(2, "little") + header + content[_NPY_HEADER.stop :]


def check(content: bytes, runner: CommandRunner) -> None:
    with suppress(RkdiffError):
        left = runner.save(content, "output.npy")
        with_left_outputs(_TRACE, left.parent, operands_of(_TRACE), _TRACE.tensors_of("output"))
    read_inputs([InputSpec("x", _VALUES.shape)], [str(runner.save(content))])
    runner.run([f"run open:{_SHAPE}{kind} --input {{input}}" for kind in ("", "_int8")], content)
