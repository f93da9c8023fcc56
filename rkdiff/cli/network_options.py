"""The options that `layers` and `reduce` share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rkdiff.cli.options import JOB_SECONDS, Force, JobTimeout, Seed
from rkdiff.errors import RkdiffError

if TYPE_CHECKING:
    from rkdiff.network.opening import Choices

Model = Annotated[Path, typer.Argument(metavar="MODEL", help="An ONNX or a .tflite model.")]


def _option(name: str, metavar: str | None, text: str, **limits: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=text, **limits)


def _choices(
    inputs: Annotated[
        list[str] | None, _option("--input", "[NAME=]FILE", "An .npy, an .npz or an image. Default: seeded noise.")
    ] = None,
    seed: Seed = 0,
    mean: Annotated[str, _option("--mean", "R,G,B", "Images become (pixel - mean) / std.")] = "",
    std: Annotated[str, _option("--std", "R,G,B", "Without either, they fill [0, 1] or an 8-bit input's range.")] = "",
    tolerance: Annotated[
        float, _option("--tolerance", "STEPS", "The error that a layer may add as rounding.", min=0, max=1e6)
    ] = 2,
    int8: Annotated[bool, _option("--int8", None, "ONNX: quantise, by default on the input itself.")] = False,
    calibration: Annotated[
        list[Path] | None, _option("--calibration", "PATH", "ONNX: quantise on a sample, a folder or a list of them.")
    ] = None,
    vendor: Annotated[str | None, _option("--vendor", "VERSION", "ONNX: the toolkit to compile with.")] = None,
    shape: Annotated[list[str] | None, _option("--shape", "NAME=1,3,H,W", "ONNX: fix an input's free sizes.")] = None,
    on_npu: Annotated[bool, _option("--on-npu", None, "ONNX: run on this machine's NPU.")] = False,
    host: Annotated[str | None, _option("--host", "USER@BOARD", "ONNX: run on a board over ssh.")] = None,
    force: Force = False,
    job_timeout: JobTimeout = JOB_SECONDS,
    delegate: Annotated[str | None, _option("--delegate", "LIB", ".tflite: the delegate's shared library.")] = None,
    delegate_option: Annotated[
        list[str] | None, _option("--delegate-option", "KEY=VALUE", ".tflite: an option for the delegate.")
    ] = None,
    virtual: Annotated[
        str | None, _option("--virtual", "DRIVER", ".tflite: give the delegate a virtual NPU, such as rocket.")
    ] = None,
    reference: Annotated[
        Path | None, _option("--reference", "FILE", ".tflite: the model that MODEL was converted from.")
    ] = None,
    timeout: Annotated[
        float, _option("--timeout", "SECONDS", "For one run of a delegate or of a command.", min=0.001, max=1e6)
    ] = 120,
) -> "Choices":
    from rkdiff.network.opening import Choices
    from rkdiff.workload.inputs import Pixels

    if unpaired := [text for text in delegate_option or () if "=" not in text]:
        raise RkdiffError(f"--delegate-option takes KEY=VALUE, not {unpaired[0]!r}")
    return Choices(
        inputs=inputs or (),
        seed=seed,
        pixels=Pixels(_numbers("--mean", mean), _numbers("--std", std)),
        tolerance=tolerance,
        timeout=timeout,
        int8=int8,
        calibration=calibration or (),
        vendor=vendor,
        shape=dict(map(_named_shape, shape or ())),
        on_npu=on_npu,
        host=host,
        force=force,
        job_timeout=job_timeout,
        delegate=delegate,
        delegate_option={key: value for key, _, value in (text.partition("=") for text in delegate_option or ())},
        virtual=virtual,
        reference=reference,
    )


def with_network_options(command: Callable[..., None]) -> Callable[..., None]:
    """Puts the shared options in place of a command's first parameter, and hands it their `Choices` there."""
    shared = inspect.signature(_choices).parameters
    _, *own = inspect.signature(command).parameters.values()

    def wrapper(**given: Any) -> None:
        command(_choices(**{name: given.pop(name) for name in shared}), **given)

    parameters = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in (*own, *shared.values())]
    wrapper.__doc__ = command.__doc__
    wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
    vars(wrapper)["__signature__"] = inspect.Signature(parameters)
    return wrapper


def _numbers(option: str, text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.replace(",", " ").split()))
    except ValueError:
        raise RkdiffError(f"{option} takes numbers with commas between them, not {text!r}") from None


def _named_shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, sizes = text.rpartition("=")
    sides = sizes.strip("[]() ").replace("x", " ").replace(",", " ").split()
    if not sides or not all(side.isdecimal() and len(side) < 10 and int(side) for side in sides):
        raise RkdiffError(f"--shape takes a name and sizes, such as images=1,3,640,640, not {text!r}")
    return name, tuple(map(int, sides))
