"""rkdiff lint"""

from typing import Annotated

import typer

from rkdiff.capture.vendor.model_options import ModelOptions
from rkdiff.cli.model_options import with_model_options
from rkdiff.cli.options import Chip, Cores, Html, Json, Scales, Seed, Submit, submit_range
from rkdiff.execute.loader import loaded_trace
from rkdiff.hardware.chip import DEFAULT_CHIP
from rkdiff.linter import lint, require_rules
from rkdiff.report.console import console, print_json
from rkdiff.report.findings import CAVEAT, print_findings, tally, write_findings
from rkdiff.report.prose import print_paragraph
from rkdiff.sources import SourceOptions, open_source
from rkdiff.util.files import naming
from rkdiff.util.phrases import counted


@with_model_options()
def command(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="vendor:SHAPE, open:SHAPE, a model, trace or dump.")],
    model_options: ModelOptions,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with status 1 for warnings too.")] = False,
    submit: Submit = None,
    cores: Cores = None,
    chip: Chip = None,
    seed: Seed = 0,
    scales: Scales = None,
    as_json: Json = False,
    html: Html = None,
) -> None:
    """Find what in a stream would hang, fault or corrupt.

    Each finding has its tasks, field, consequence and the value that would be right. The exit status is 1 when there
    is an error.

    \b
    Example:
      rkdiff lint open:b1_c3_h224_w224_oc32_wic3_k3x3_g1
    """
    options = SourceOptions(
        seed=seed, cores=cores, chip=chip, scales=scales, model=model_options, submits=submit_range(submit)
    )
    trace = open_source(source, options)
    with naming(source):
        require_rules(trace)
        findings = lint(loaded_trace(trace), notes=True)
    errors = sum(finding.is_error for finding in findings)
    warnings = sum(finding.severity == "warning" for finding in findings)
    if html:
        write_findings(html, trace.origin.label, findings)
    if as_json:
        counts = {"tasks": len(trace.tasks), "errors": errors, "warnings": warnings}
        print_json(
            {
                "source": source,
                "chip": trace.origin.chip,
                **counts,
                "findings": [f.as_json() for f in findings],
                "notes": trace.notes,
            }
        )
    else:
        print_findings(findings)
        chip_note = "" if trace.origin.chip == DEFAULT_CHIP.name else f" for the {trace.origin.chip}"
        lines = [*trace.notes, f"{tally(findings)} in {counted(len(trace.tasks), 'task')}{chip_note}."]
        for line in lines if errors else [*lines, CAVEAT]:
            print_paragraph(console(), line)
    raise typer.Exit(1 if errors or (strict and warnings) else 0)
