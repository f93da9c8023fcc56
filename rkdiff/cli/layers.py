"""`rkdiff layers`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rkdiff.cli.network_options import Model, with_network_options
from rkdiff.cli.options import Html, Json, writable
from rkdiff.errors import RkdiffError
from rkdiff.report.console import print_json, progress
from rkdiff.util.files import naming

if TYPE_CHECKING:
    from rkdiff.network.opening import Choices
    from rkdiff.network.results import Layer


@with_network_options
def command(
    choices: "Choices",
    model: Model,
    as_json: Json = False,
    html: Html = None,
    trace: Annotated[
        Path | None,
        typer.Option(
            "--trace", metavar="FILE", callback=writable, help="ONNX: save the stream that task numbers refer to."
        ),
    ] = None,
) -> None:
    """Show where numeric error enters a network and how it grows.

    An ONNX model is built by the vendor's compiler, run from its register stream and compared with onnxruntime.
    A .tflite model is run on a LiteRT delegate and compared with LiteRT's reference kernels.
    Exits with 1 for a defect, or for an output that its scale has ruined.

    \b
    Example:
      rkdiff layers model.onnx --int8 --calibration photos/ --input cat.jpg
      rkdiff layers model.tflite --delegate libteflon.so --html layers.html
    """
    from rkdiff.network.opening import open_comparison
    from rkdiff.report.layers import print_layers
    from rkdiff.report.layers_page import write_layers_page
    from rkdiff.trace.storage import save_trace

    with open_comparison(model, choices) as comparison, progress() as bar:
        task = bar.add_task("layers", total=None)
        with naming(model):
            stream = comparison.trace if trace else None
            if trace and stream is None:
                raise RkdiffError("--trace is only for ONNX models; `rkdiff capture` records a delegate's stream")
            report = comparison.layers(lambda done, total: bar.update(task, completed=done, total=total))
    layers = tuple(map(_with_log_explained, report.layers))
    report = replace(
        report,
        layers=layers,
        model=str(model),
        inputs=", ".join(choices.model.inputs) or f"noise of seed {choices.seed}",
    )
    if trace and stream:
        save_trace(stream, trace)
    if html:
        write_layers_page(html, report)
    if as_json:
        print_json(report.as_json())
    else:
        print_layers(report)
    raise typer.Exit(1 if report.failure else 0)


def _with_log_explained(layer: "Layer") -> "Layer":
    if layer.fault is None:
        return layer
    from rkdiff.diagnose.logs import explain_log
    from rkdiff.network.results import Clue

    causes = [cause for cause in explain_log("\n".join(layer.fault.log)).causes if cause.severity == "error"]
    sentences = dict.fromkeys(sentence for cause in causes for sentence in (cause.message, *cause.advice))
    return replace(layer, clues=(*layer.clues, Clue("log", "", (), " ".join(sentences)))) if causes else layer
