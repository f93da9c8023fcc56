"""Error logs for `explain`, and the printed tables of ops that `inspect` reads."""

from collections.abc import Iterator

from fuzz.commands import CommandRunner
from fuzz.mutations import in_text
from fuzz.samples import plain_trace, shared
from rkdiff.diagnose.logs import explain_log
from rkdiff.diagnose.logs.catalogue import shipped_catalogue
from rkdiff.diagnose.placement.opening import log_placement
from rkdiff.util.text import clean_text
from tests.support.logs import LAYER_TABLE, MESSAGES, TEFLON, overflow, submit
from tests.support.reports import REPORTS
from tests.support.tables import TABLES

_EXPLAIN = "explain {input}", "explain {input} --json", "explain {input} --model {other}"
_INSPECT = (
    "inspect {input} --constants", "inspect {input} --json --html {page}", "inspect {input} {input} --markdown",
    "inspect {other} {input} --html {page}",
)  # fmt: skip

mutate = in_text


def seeds() -> Iterator[bytes]:
    yield from (TEFLON, LAYER_TABLE, overflow(0x1014, 0, 7, 50).encode(), submit(0, 1, 0, 1).encode())
    yield from (line.partition("|")[2].replace("\\n", "\n").encode() for line in MESSAGES.strip().split("\n"))
    yield from (log.encode() for _, _, log in REPORTS.values())
    yield from (answer.example.encode() for answer in shipped_catalogue().answers)
    yield from (table.encode() for table in TABLES * 4)
    yield from (path.read_bytes() for path in shared("logs/*"))


def check(content: bytes, runner: CommandRunner) -> None:
    report = explain_log(clean_text(content))
    if report.causes or report.unexplained:
        runner.run(_EXPLAIN, content, plain_trace())
    if log_placement(content):
        runner.run(_INSPECT, content, TEFLON)
