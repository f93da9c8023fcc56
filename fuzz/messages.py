"""A user's file of answers for `explain --messages`."""

from collections.abc import Iterator

from fuzz.commands import CommandRunner
from fuzz.mutations import in_text
from rkdiff.diagnose.logs.catalogue import SHIPPED, parse_catalogue
from tests.support.reports import OWN_MESSAGES

_LOG = b"camera 2 failed\nRKNPU: job abort, flags: 0x0, ret: -22\nE RKNN: unsupport cpu Pow op\n"

mutate = in_text


def seeds() -> Iterator[bytes]:
    yield OWN_MESSAGES.encode()
    entries, _, phrases = SHIPPED.read_text().partition("[phrases]")
    yield from (f"[[message]]{entry}[phrases]{phrases}".encode() for entry in entries.split("[[message]]")[1::6])


def check(content: bytes, runner: CommandRunner) -> None:
    parse_catalogue(content)
    runner.run(("explain {other} --messages {input}",), content, _LOG)
