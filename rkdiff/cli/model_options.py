"""The options of every command that takes an ONNX model, and a way to add a group of options to a command."""

import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rkdiff.cli.options import writable
from rkdiff.errors import RkdiffError

if TYPE_CHECKING:
    from rkdiff.capture.vendor.model_options import ModelOptions

CommandFunction = Callable[..., Any]


def option(name: str, metavar: str | None, text: str, **more: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=text, **more)


def _model_options(
    inputs: Annotated[
        list[str] | None, option("--input", "[NAME=]FILE", "An .npy, an .npz or an image. Default: seeded noise.")
    ] = None,
    mean: Annotated[str, option("--mean", "R,G,B", "Images become (pixel - mean) / std.")] = "",
    std: Annotated[str, option("--std", "R,G,B", "Without either, they fill [0, 1] or an 8-bit input's range.")] = "",
    shape: Annotated[
        list[str] | None, option("--shape", "NAME=1,3,H,W", "ONNX: fix free sizes. Default: those of --input.")
    ] = None,
    outputs: Annotated[
        list[str] | None, option("--outputs", "NAME,...", "ONNX: cut the model at these tensors or nodes.")
    ] = None,
    int8: Annotated[bool, option("--int8", None, "ONNX: quantise, by default on the input itself.")] = False,
    calibration: Annotated[
        list[Path] | None, option("--calibration", "PATH", "ONNX: quantise on a sample, a folder or a list of them.")
    ] = None,
    config: Annotated[Path | None, option("--config", "FILE", "The toolkit's own settings, as JSON or YAML.")] = None,
    settings: Annotated[
        list[str] | None, option("--option", "KEY=VALUE", "One such setting, such as optimization_level=2.")
    ] = None,
    compiler_log: Annotated[
        Path | None, option("--compiler-log", "FILE", "Save the toolkit's whole log; - shows it.", callback=writable)
    ] = None,
) -> "ModelOptions":
    from rkdiff.capture.vendor.model_options import ModelOptions
    from rkdiff.workload.input_spec import Pixels

    toolkit: dict[str, Any] = {}
    if config or settings:
        from rkdiff.capture.vendor.settings import need_quantising, read_settings

        toolkit = read_settings(config, settings or ())
        int8 = int8 or need_quantising(toolkit)
    return ModelOptions(
        inputs=tuple(inputs or ()),
        pixels=Pixels(_numbers("--mean", mean), _numbers("--std", std)),
        shapes=dict(map(_named_shape, shape or ())),
        outputs=tuple(name for names in outputs or () for name in names.split(",") if name),
        int8=int8,
        calibration=tuple(calibration or ()),
        config=toolkit,
        log_file=compiler_log,
    )


def with_options(
    name: str, make: Callable[..., object], without: Collection[str] = ()
) -> Callable[[CommandFunction], CommandFunction]:
    """Replaces the parameter `name` of a command by the parameters of `make`, and passes the command its result."""

    def decorate(command: CommandFunction) -> CommandFunction:
        shared = {key: each for key, each in inspect.signature(make).parameters.items() if key not in without}
        own = {key: each for key, each in inspect.signature(command).parameters.items() if key != name}

        def wrapper(**given: Any) -> Any:
            return command(**{name: make(**{key: given[key] for key in shared})}, **{key: given[key] for key in own})

        parameters = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in {**own, **shared}.values()]
        wrapper.__doc__ = command.__doc__
        wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
        vars(wrapper)["__signature__"] = inspect.Signature(parameters)
        return wrapper

    return decorate


def with_model_options(*without: str) -> Callable[[CommandFunction], CommandFunction]:
    """For a command with a parameter `model_options`. `without` names parameters of `_model_options` to leave out."""
    return with_options("model_options", _model_options, without)


def _numbers(name: str, text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.replace(",", " ").split()))
    except ValueError:
        raise RkdiffError(f"{name} takes numbers with commas between them, not {text!r}") from None


def _named_shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, sizes = text.rpartition("=")
    sides = sizes.strip("[]() ").replace("x", " ").replace(",", " ").split()
    if not sides or not all(side.isdecimal() and len(side) < 10 and int(side) for side in sides):
        raise RkdiffError(f"--shape takes a name and sizes, such as images=1,3,640,640, not {text!r}")
    return name, tuple(map(int, sides))
