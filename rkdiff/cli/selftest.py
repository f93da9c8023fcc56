"""rkdiff selftest"""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from rkdiff.cli import options
from rkdiff.diagnose.doctor.selftest.runner import SelfTest
from rkdiff.report.console import print_json, printable, tell

SETTINGS = {"no_args_is_help": False}


def command(
    model: Annotated[
        Path | None,
        typer.Argument(metavar="MODEL.rknn", exists=True, dir_okay=False, help="To capture from the vendor's runtime."),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", callback=options.writable, help="The report.")
    ] = Path("rkdiff-selftest.zip"),
    host: options.Host = None,
    as_json: options.Json = False,
) -> None:
    """Check that rkdiff works on a board, and write a report to attach to an issue.

    Runs convolutions, packed inputs, tables and pooling, on one core and on several, captures a program, and submits
    two wrong streams to see whether they fail as the software NPU predicts. The exit status is 1 if a check fails.

    \b
    Example:
      rkdiff selftest model.rknn -o report.zip
    """
    test, results = SelfTest(host, model), []
    tell(test.heading)
    for result in test.run(output):
        results.append(result)
        if not as_json:
            print(printable(str(result)), flush=True)
    counts = Counter(result.status for result in results)
    if as_json:
        print_json({"ok": not counts["failed"], "device": test.device, "checks": [each._asdict() for each in results]})
    else:
        print(f"On the {test.device}: {', '.join(f'{count} {status}' for status, count in counts.items())}.")
    tell(f"Wrote {output}.")
    raise typer.Exit(1 if counts["failed"] else 0)
