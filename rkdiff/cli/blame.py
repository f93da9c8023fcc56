"""`rkdiff blame`."""

from typing import Annotated

import typer

from rkdiff.capture.vendor.model_options import ModelOptions
from rkdiff.cli import options
from rkdiff.cli.executor import open_executor
from rkdiff.cli.model_options import with_model_options
from rkdiff.cli.pair import SourcePair, program_of
from rkdiff.compare.diff import Diff, blame_traces
from rkdiff.compare.results import Blame
from rkdiff.errors import RkdiffError
from rkdiff.report.console import console, print_json
from rkdiff.report.outcome_text import print_blame, print_outcome
from rkdiff.report.outcomes import BLIND_SPOT, blame_json, needs_caveat, outcome_json
from rkdiff.report.prose import print_paragraph
from rkdiff.sources import SourceOptions

SETTINGS = {"cls": options.WithProgram}


@with_model_options()
def command(
    context: typer.Context,
    model_options: ModelOptions,
    good: Annotated[str, typer.Argument(metavar="GOOD", help="A source that gives the right result.")],
    bad: Annotated[
        str | None, typer.Argument(metavar="[BAD]", help="One that does not. A dump runs on GOOD's data.")
    ] = None,
    as_json: options.Json = False,
    html: options.Html = None,
    seed: options.Seed = 0,
    cores: options.Cores = None,
    chip: options.Chip = None,
    submit: options.Submit = None,
    scales: options.Scales = None,
    on_npu: options.OnNpu = False,
    host: options.Host = None,
    force: options.Force = False,
    job_timeout: options.JobTimeout = options.JOB_SECONDS,
    virtual: options.Virtual = None,
    timeout: options.ProgramTimeout = None,
) -> None:
    """Find the smallest set of differences that turns a right result into a wrong one.

    After `--`, a COMMAND takes the place of BAD, as in `rkdiff diff`.

    \b
    Example:
      rkdiff blame vendor:b1_c16_h9_w9_oc48_k3 mine.rktrace
    """
    other = program_of(context.obj, bad, virtual, timeout) or bad
    if not other:
        raise RkdiffError("give the bad stream too: a second source, or a command after --")
    chosen = SourceOptions(seed, cores, chip, scales, model=model_options, submits=options.submit_range(submit))
    a, b, given = SourcePair(good, other, chosen).open()
    with open_executor(on_npu, host, force, job_timeout) as executor:
        diff = blame_traces(a, b, executor, seed, given)
    if html:
        from rkdiff.report.diff_html import write_diff

        write_diff(diff, html)
    if as_json:
        results = {name: outcome_json(outcome) for name, outcome in zip(("good", "bad"), diff.outcomes, strict=True)}
        found = diff.blame or Blame(complete=True, same_tiling=diff.comparison.same_tiling)
        print_json({"chip": a.origin.chip, **blame_json(found), **results})
    else:
        _print(diff)
    if diff.blame or b.failure:
        raise typer.Exit(1)


def _print(diff: Diff) -> None:
    out = console()
    for label, outcome in zip(("GOOD", "BAD"), diff.outcomes, strict=True):
        print_outcome(out, outcome, f"{label} ({diff.traces[0].origin.chip})")
    out.print()
    if diff.blame:
        print_blame(out, diff.blame, diff.outcomes[1], diff.traces[0].origin.chip)
    else:
        caveat = f" {BLIND_SPOT}" if needs_caveat(diff.outcomes[1]) else ""
        subject = "BAD's words give" if diff.outcomes[1].caveat else "BAD gives"
        print_paragraph(out, f"{subject} the right result too, so there is nothing to blame.{caveat}")
    if failure := diff.traces[1].failure:
        print_paragraph(out, f"BAD's program ended with {failure.cause}.")
