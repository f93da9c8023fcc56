"""The options that `layers` and `reduce` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rkdiff.cli.model_options import option, with_model_options, with_options
from rkdiff.cli.options import JOB_SECONDS, Chip, Cores, Force, JobTimeout, Seed
from rkdiff.errors import RkdiffError

if TYPE_CHECKING:
    from rkdiff.capture.vendor.model_options import ModelOptions
    from rkdiff.network.opening import Choices

Model = Annotated[Path, typer.Argument(metavar="MODEL", help="An ONNX or a .tflite model.")]


def _choices(
    model_options: "ModelOptions",
    seed: Seed = 0,
    tolerance: Annotated[
        float, option("--tolerance", "STEPS", "The error that a layer may add as rounding.", min=0, max=1e6)
    ] = 2,
    rknn: Annotated[
        Path | None, option("--rknn", "FILE", "ONNX: check this build of it, instead of compiling.")
    ] = None,
    chip: Chip = None,
    cores: Cores = None,
    vendor: Annotated[str | None, option("--vendor", "VERSION", "ONNX: the toolkit to compile with.")] = None,
    on_npu: Annotated[bool, option("--on-npu", None, "ONNX: run on this machine's NPU.")] = False,
    host: Annotated[str | None, option("--host", "USER@BOARD", "ONNX: run on a board over ssh.")] = None,
    force: Force = False,
    job_timeout: JobTimeout = JOB_SECONDS,
    delegate: Annotated[str | None, option("--delegate", "LIB", ".tflite: the delegate's shared library.")] = None,
    delegate_option: Annotated[
        list[str] | None, option("--delegate-option", "KEY=VALUE", ".tflite: an option for the delegate.")
    ] = None,
    virtual: Annotated[
        str | None, option("--virtual", "DRIVER", ".tflite: give the delegate a virtual NPU, such as rocket.")
    ] = None,
    reference: Annotated[
        Path | None, option("--reference", "FILE", ".tflite: the model that MODEL was converted from.")
    ] = None,
    timeout: Annotated[
        float, option("--timeout", "SECONDS", "For one run of a delegate or of a command.", min=0.001, max=1e6)
    ] = 120,
) -> "Choices":
    from rkdiff.network.opening import Choices

    if unpaired := [text for text in delegate_option or () if "=" not in text]:
        raise RkdiffError(f"--delegate-option takes KEY=VALUE, not {unpaired[0]!r}")
    return Choices(
        model=model_options,
        seed=seed,
        tolerance=tolerance,
        timeout=timeout,
        rknn=rknn,
        chip=chip,
        cores=cores,
        vendor=vendor,
        on_npu=on_npu,
        host=host,
        force=force,
        job_timeout=job_timeout,
        delegate=delegate,
        delegate_option={key: value for key, _, value in (text.partition("=") for text in delegate_option or ())},
        virtual=virtual,
        reference=reference,
    )


with_network_options = with_options("choices", with_model_options()(_choices))
"""For a command with a parameter `choices`."""
