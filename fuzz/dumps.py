"""Rockchip dumps: gdb logs, EMIT listings, memory views, lists of writes or numbers, raw words and Mesa folders."""

from collections.abc import Iterator
from itertools import islice
from random import Random

from fuzz.commands import STREAM_COMMANDS, CommandRunner
from fuzz.folders import files_of, mutate_within, packed_folder
from fuzz.mutations import in_place, in_text
from fuzz.samples import generated, plain_trace, shared
from rkdiff.capture.formats import read_content
from rkdiff.hardware.words import words_of
from tests.support import dump_forms

_COMMANDS = (*STREAM_COMMANDS, "decode {input} --chip rk3568 --state", "diff {input} {input} --chip rk3576")


def seeds() -> Iterator[bytes]:
    for trace in islice(generated(), 0, None, 3):
        yield dump_forms.emit_statements(trace).encode()
        for heading, line in dump_forms.WRITE_SPELLINGS:
            yield dump_forms.spelt(words_of(trace.tasks[0].commands), line, heading).encode()
        for form in dump_forms.FORMS:
            dump = form(dump_forms.command_buffer(trace))
            yield dump if isinstance(dump, bytes) else dump.encode()
    yield from (path.read_bytes()[:40_000] for path in shared("board/*.gdb.log", "*/*.emit.txt"))
    yield from map(packed_folder, shared("mesa/rocket-*conv*"))


def mutate(content: bytes, random: Random) -> bytes:
    return mutate_within(content, random, in_place if b"\0\0" in content else in_text)


def check(content: bytes, runner: CommandRunner) -> None:
    if files_of(content) is None:
        read_content(content)
    runner.run(_COMMANDS, content, plain_trace())
