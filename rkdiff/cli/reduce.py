"""`rkdiff reduce`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rkdiff.cli.network_options import Model, with_network_options
from rkdiff.cli.options import Json, writable
from rkdiff.errors import RkdiffError
from rkdiff.report.console import print_json, tell
from rkdiff.util.files import naming, write_atomically

if TYPE_CHECKING:
    from rkdiff.network.opening import Choices


@with_network_options
def command(
    choices: "Choices",
    model: Model,
    check_command: Annotated[
        list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="Your own check.", show_default=False)
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            callback=writable,
            help="Default: NAME.reduced.onnx or .tflite, in this folder.",
        ),
    ] = None,
    match: Annotated[
        str | None, typer.Option("--match", metavar="REGEX", help="COMMAND fails when its output holds this.")
    ] = None,
    layer: Annotated[
        str | None, typer.Option("--layer", metavar="NAME", help="Keep this layer's finding. Default: the worst.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Cut a model down to the smallest sub-model that still fails.

    The built-in check is that of `rkdiff layers`. A COMMAND of your own fails when it ends as it does on the whole
    model, with anything but 0 or 125. In it {} is the sub-model, which otherwise goes last, and {inputs} is an .npz
    of its inputs. Exits with 1 when the model fails, after writing the sub-model and its inputs. If it is stopped,
    the smallest sub-model so far is there.

    \b
    Example:
      rkdiff reduce model.onnx -o small.onnx
      rkdiff reduce model.tflite --delegate libteflon.so
      rkdiff reduce model.onnx --match "failed to submit" -- ./try.sh {}
    """
    from rkdiff.network.checks import Check, CommandCheck, LayersCheck
    from rkdiff.network.opening import open_comparison
    from rkdiff.network.reduce import Reduction, reduce_model
    from rkdiff.report.reduction import print_reduction
    from rkdiff.workload.input_arrays import write_arrays

    if match is not None and not check_command:
        raise RkdiffError("--match needs a command after --")
    if layer is not None and check_command:
        raise RkdiffError("--layer is for the built-in check; aim a command of your own with --match")
    check: Check = (
        CommandCheck(check_command, choices.timeout, _pattern(match)) if check_command else LayersCheck(layer)
    )
    with open_comparison(model, choices) as comparison:
        output = output or Path(f"{model.stem}.reduced{comparison.model.suffix}")
        if output.resolve() == model.resolve():
            raise RkdiffError(f"{output}: the sub-model would replace the model")
        inputs = output.with_name(f"{output.stem}.inputs.npz")

        def save(reached: Reduction) -> None:
            write_arrays(inputs, reached.inputs)
            write_atomically(output, reached.model)

        def keep(reached: Reduction) -> None:
            save(reached)
            tell(f"still fails with {len(reached.nodes)} of {reached.nodes_before} nodes; wrote {output}")

        with naming(model):
            reduction = reduce_model(comparison, check, keep)
    files = {"output": str(output), "inputs": str(inputs)} if reduction.symptom else {"output": None, "inputs": None}
    if reduction.symptom:
        save(reduction)
    if as_json:
        print_json({"model": str(model), **files, **reduction.as_json()})
    else:
        print_reduction(reduction, output, inputs, layer)
    raise typer.Exit(1 if reduction.symptom else 0)


def _pattern(text: str | None) -> re.Pattern[str] | None:
    try:
        return None if text is None else re.compile(text, re.MULTILINE)
    except re.error as error:
        raise RkdiffError(f"--match {text!r} is not a regular expression: {error}") from None
