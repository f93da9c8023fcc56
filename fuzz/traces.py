"""Trace files. Changes are made under the gzip layer, whose checksum would refuse them all."""

import gzip
import zlib
from collections.abc import Iterator
from dataclasses import replace
from random import Random

import msgspec

from fuzz.commands import STREAM_COMMANDS, CommandRunner
from fuzz.mutations import in_place, in_tree
from fuzz.samples import compiled_ops, generated, plain_trace, shared
from rkdiff.capture.rknn import read_rknn
from rkdiff.execute.loader import loaded_trace
from rkdiff.sources import open_source
from rkdiff.trace import Failure, Origin, Patch, Trace
from rkdiff.trace.storage import encode_trace, parse_trace


def seeds() -> Iterator[bytes]:
    for trace in generated():
        yield from map(encode_trace, (trace, _as_captured(trace)))
    for path in shared("models/*.rknn", "mesa/*-conv", "mesa/*.emit.txt"):
        yield encode_trace(open_source(str(path)))
    yield from (encode_trace(read_rknn(model)) for model in compiled_ops("sine between convs", "flatten"))


def _as_captured(trace: Trace) -> Trace:
    writes, results = (Patch("input", 0, b"\0\x3c" * 32),), (Patch("output", 16, bytes(64)),)
    job = replace(loaded_trace(trace).jobs[0], flags=5, writes=writes, results=results, details={"call": "1"})
    return Trace(
        Origin(kind="program", driver="rknpu 0.9.8", device="board"), (job, job), trace.buffers,
        ops=trace.ops, loaded=True, log=("E RKNN: failed to submit!",),
        notes=("A note.",), failure=Failure("SIGSEGV", ("#0 main ()",)),
    )  # fmt: skip


def mutate(content: bytes, random: Random) -> bytes:
    line, _, packed = content.partition(b"\n")
    try:
        tree = msgspec.msgpack.decode(zlib.decompress(packed, 16 + zlib.MAX_WBITS), type=dict)
    except (zlib.error, msgspec.MsgspecError, UnicodeError):
        return plain_trace()
    for _ in range(random.choice((1, 1, 2, 3))):
        in_tree(tree, random)
    plain = msgspec.msgpack.encode(tree)
    return line + b"\n" + gzip.compress(in_place(plain, random) if random.random() < 0.1 else plain, 1, mtime=0)


def check(content: bytes, runner: CommandRunner) -> None:
    parse_trace(content)
    runner.run(STREAM_COMMANDS, content, plain_trace())
