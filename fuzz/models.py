"""ONNX models for the open generator, changed field by field."""

from collections.abc import Iterator
from random import Random
from typing import Any

import onnx
from google.protobuf.message import DecodeError, Message

from fuzz.commands import CommandRunner
from fuzz.mutations import in_place, number_near
from rkdiff.sources import open_source
from tests.support.op_models import OPS

_OPS = (
    "add", "mul per channel", "prelu", "sigmoid", "conv leaky relu", "deconv 2x2", "max pool", "padded average pool",
    "global average pool", "transpose to nhwc", "resize linear", "pad", "flatten", "slice with a step",
)  # fmt: skip
_LARGEST = 2**31 - 1


def seeds() -> Iterator[bytes]:
    yield from (OPS[name]() for name in _OPS)


def mutate(content: bytes, random: Random) -> bytes:
    try:
        model = onnx.load_from_string(content)
    except DecodeError:
        return OPS[random.choice(_OPS)]()
    values = list(_values_in(model.graph))
    if not values or random.random() < 0.1:
        return in_place(content, random)
    holder, name, index, old = random.choice(values)
    if isinstance(old, str):
        new: Any = random.choice([value for *_, value in values if isinstance(value, str)])
    elif isinstance(old, bytes):
        new = in_place(old, random)
    else:
        new = min(number_near(old, random), _LARGEST) if isinstance(old, int) else random.choice((0.0, -1.0, 1e38))
    if index is None:
        setattr(holder, name, new)
    elif random.random() < 0.15:
        del getattr(holder, name)[index]
    else:
        getattr(holder, name)[index] = new
    return bytes(model.SerializeToString())


def _values_in(message: Message) -> Iterator[tuple[Message, str, int | None, Any]]:
    """Each number and text, with the message, the field and the index in a list at which it stands."""
    for field, value in message.ListFields():
        single = isinstance(value, Message | str | bytes | int | float)
        for index, item in [(None, value)] if single else enumerate(value):
            if isinstance(item, Message):
                yield from _values_in(item)
            elif field.enum_type is None and (field.type != field.TYPE_STRING or isinstance(item, str)):
                yield message, field.name, index, item


def check(content: bytes, runner: CommandRunner) -> None:
    open_source(f"open:{runner.save(content, 'model.onnx')}")
