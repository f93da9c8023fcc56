"""`rkdiff layers`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rkdiff.cli.model_options import option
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
    min_cosine: Annotated[
        float | None, option("--min-cosine", "C", "Fail an output whose cosine is lower.", min=-1, max=1)
    ] = None,
    max_error: Annotated[float | None, option("--max-error", "E", "Fail an output with a larger error.", min=0)] = None,
    advise: Annotated[
        Path | None,
        option(
            "--advise",
            "FILE",
            "int8: write settings that keep the worst layers in fp16, and try them.",
            callback=writable,
        ),
    ] = None,
) -> None:
    """Check a network's outputs, and show where their error comes from.

    An ONNX model is built by the vendor's compiler, or taken from --rknn, run from its register stream and compared
    with onnxruntime. A .tflite model is run on a LiteRT delegate and compared with LiteRT's reference kernels.
    --input may be a folder of samples. Exits with 1 for a defect or a ruined output or, where you set limits, when an
    output fails them; and with 2 when a layer could not be checked.

    \b
    Example:
      rkdiff layers model.onnx --rknn model.rknn --input photos/ --min-cosine 0.99
      rkdiff layers model.onnx --calibration photos/ --input cat.jpg --advise hybrid.json
      rkdiff layers model.tflite --delegate libteflon.so --html layers.html
    """
    from rkdiff.capture.vendor.process import release_compilers
    from rkdiff.network.heap import reuse_freed_memory
    from rkdiff.network.opening import open_with_samples
    from rkdiff.network.outputs import OutputLimits, check_model
    from rkdiff.report.layers import print_layers
    from rkdiff.report.layers_page import write_layers_page
    from rkdiff.trace.storage import save_trace

    if choices.rknn and (
        setting := choices.given("outputs", *(() if advise else ("int8", "calibration", "config", "vendor")))
    ):
        raise RkdiffError(f"{setting} is for compiling, and --rknn checks the file as it was built")
    reuse_freed_memory()
    with open_with_samples(model, choices) as (comparison, samples), progress() as bar, naming(model):
        task = bar.add_task("layers", total=None)

        def show(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total)

        stream = comparison.trace
        if stream is None and (trace or advise):
            hint = "; `rkdiff capture` records a delegate's stream" if trace else ""
            raise RkdiffError(f"{'--trace' if trace else '--advise'} is only for ONNX models{hint}")
        limits = OutputLimits(min_cosine, max_error)
        if advise:
            from rkdiff.network.onnx.advice import check_and_advise

            report = check_and_advise(comparison, samples, limits, advise, show)
        else:
            release_compilers()
            report = check_model(comparison, samples, limits, show)
    layers = tuple(map(_with_log_explained, report.layers))
    report = replace(report, layers=layers, model=str(model), rknn=str(choices.rknn or ""))
    if trace and stream:
        save_trace(stream, trace)
    if html:
        write_layers_page(html, report)
    if as_json:
        print_json(report.as_json())
    else:
        print_layers(report)
    raise typer.Exit(report.exit_status)


def _with_log_explained(layer: "Layer") -> "Layer":
    if layer.fault is None:
        return layer
    from rkdiff.diagnose.logs import explain_log
    from rkdiff.network.results import Clue

    causes = [cause for cause in explain_log("\n".join(layer.fault.log)).causes if cause.severity == "error"]
    sentences = dict.fromkeys(sentence for cause in causes for sentence in (cause.message, *cause.advice))
    return replace(layer, clues=(*layer.clues, Clue("log", "", (), " ".join(sentences)))) if causes else layer
