"""rkdiff inspect"""

from typing import Annotated

import typer

from rkdiff.capture.vendor.model_options import ModelOptions
from rkdiff.cli.model_options import with_model_options
from rkdiff.cli.options import Chip, Cores, Html, Json, Seed
from rkdiff.diagnose.placement.changes import compare_placements
from rkdiff.diagnose.placement.opening import check_placement_source, open_placement
from rkdiff.errors import RkdiffError
from rkdiff.report.console import print_json
from rkdiff.report.placement import changes_sheet, placement_sheet, write_placement
from rkdiff.report.sheet import markdown_of, print_sheet
from rkdiff.sources import SourceOptions


@with_model_options()
def command(
    model_options: ModelOptions,
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A source, a .tflite, a .pte or a placement log.")],
    other: Annotated[str | None, typer.Argument(metavar="OTHER", help="A second one, to see what moved.")] = None,
    vela: Annotated[
        str | None,
        typer.Option(metavar="ACCELERATOR", help="Run Vela on plain .tflite models, such as for ethos-u55-128."),
    ] = None,
    constants: Annotated[bool, typer.Option("--constants", help="Also list weights and other constants.")] = False,
    chip: Chip = None,
    cores: Cores = None,
    seed: Seed = 0,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown instead of text.")] = False,
    as_json: Json = False,
    html: Html = None,
) -> None:
    """Show versions, tensors, and which op runs where and what it costs; with two, what moved.

    Besides any source (.rknn, .onnx, vendor@VERSION:MODEL.onnx, a trace, a shape) it reads .tflite, .pte, ExecuTorch's
    delegation table, Teflon's verbose log, and the tables of the vendor's build log, eval_perf and accuracy_analysis.
    vela@ACCELERATOR:MODEL.tflite runs Vela
    on one side only. The exit status is 1 when two placements differ, or the chip's runtime will refuse the model.

    \b
    Example:
      rkdiff inspect vendor@2.3.0:model.onnx vendor@2.3.2:model.onnx
    """
    if markdown and as_json:
        raise RkdiffError("choose one of --json and --markdown")
    options = SourceOptions(seed=seed, cores=cores, chip=chip, model=model_options)
    if other is not None:
        check_placement_source(other)
    placement = open_placement(model, options, vela)
    changes = None if other is None else compare_placements(placement, open_placement(other, options, vela))
    if changes and not (changes.a.ops and changes.b.ops):
        raise RkdiffError(
            f"{other if changes.a.ops else model}: it does not say where ops run, so nothing can be compared"
        )
    if vela and not any("Vela" in side.versions for side in (placement, changes.b if changes else placement)):
        raise RkdiffError(f"{model}: --vela needs a .tflite that is not yet compiled for an NPU")
    if html:
        write_placement(html, placement, changes)
    sheet = changes_sheet(changes) if changes else placement_sheet(placement, constants)
    if as_json:
        print_json((changes or placement).as_json())
    elif markdown:
        print(markdown_of(sheet))
    else:
        print_sheet(sheet)
    raise typer.Exit(int(changes.different if changes else bool(placement.refused)))
