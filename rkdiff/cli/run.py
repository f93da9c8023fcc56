"""`rkdiff run`."""

import io
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from rkdiff.capture.vendor.model_options import ModelOptions
from rkdiff.cli import options
from rkdiff.cli.executor import open_executor
from rkdiff.cli.model_options import with_model_options
from rkdiff.compare.expectation import Expectation, expectation_of
from rkdiff.compare.repeated import SourceRun, run_in_order, unrepeatable
from rkdiff.compare.trial import Outcome, why_not_executable
from rkdiff.errors import RkdiffError
from rkdiff.report.console import print_json, progress
from rkdiff.report.runs import print_runs, runs_json
from rkdiff.sources import SourceOptions, check_source, expectation_for, open_source
from rkdiff.trace import Trace
from rkdiff.util.files import write_atomically
from rkdiff.workload.input_arrays import write_arrays


@with_model_options()
def command(
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE...", help="Run in this order, on one device.")],
    model_options: ModelOptions,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="Y.npy",
            callback=options.writable,
            help="The last result; .npz for several outputs.",
        ),
    ] = None,
    repeat: Annotated[int, typer.Option(min=1, metavar="N", help="Run the whole list this many times.")] = 1,
    as_json: options.Json = False,
    html: options.Html = None,
    seed: options.Seed = 0,
    cores: options.Cores = None,
    chip: options.Chip = None,
    scales: options.Scales = None,
    on_npu: options.OnNpu = False,
    host: options.Host = None,
    force: options.Force = False,
    job_timeout: options.JobTimeout = options.JOB_SECONDS,
) -> None:
    """Execute streams, on the software NPU unless told otherwise, and check their results.

    \b
    Example:
      rkdiff run open:b1_c16_h9_w9_oc16_k3 --output y.npy
      rkdiff run --on-npu --repeat 10 vendor:b1_c8_h5_w5_oc8_k1 mine.rktrace
    """
    chosen = SourceOptions(seed, cores, chip, scales, model=model_options)
    for source in sources:
        check_source(source)
    work = [_opened(source, chosen) for source in sources]
    runs: list[SourceRun] = []
    with open_executor(on_npu, host, force, job_timeout) as executor, progress() as bar:
        runs += bar.track(run_in_order(work, executor, repeat), len(work) * repeat, description="Running")
    remarks = unrepeatable(runs)
    if output:
        _write_output(output, runs[-1].outcome)
    if html:
        from rkdiff.report.diff_html import write_runs

        write_runs([(f"{run.title(repeat)} ({run.chip})", run.outcome) for run in runs], remarks, html)
    if as_json:
        print_json(runs_json(runs, remarks))
    else:
        print_runs(runs, remarks, repeat)
    if remarks or any(run.is_faulty for run in runs):
        raise typer.Exit(1)


def _opened(source: str, chosen: SourceOptions) -> tuple[Trace, Expectation | None]:
    """A recording has no expectation, and runs on its own data."""
    trace = open_source(source, chosen)
    if reason := why_not_executable(trace):
        if chosen.model.inputs:
            raise RkdiffError(f"{source}: --input cannot be used: {reason}")
        return trace, None
    return trace, expectation_for(source, trace, chosen) or expectation_of(trace, chosen.seed)


def _write_output(path: Path, outcome: Outcome) -> None:
    if outcome.outputs is None:
        return
    results = {name: output.values for name, output in outcome.outputs.items()}
    if not results:
        raise RkdiffError(f"{path}: not written: the source does not say how its output lies in memory")
    if path.suffix == ".npz" or len(results) > 1:
        write_arrays(path, results)
    else:
        content = io.BytesIO()
        np.save(content, next(iter(results.values())))
        write_atomically(path, content.getvalue())
