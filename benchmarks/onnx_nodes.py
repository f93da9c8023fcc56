"""`layers` on the node tests of onnx 1.16.1, which lie in the environment of the vendor's compiler."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchmarks.harness import Figure, Options, Unavailable
from rkdiff.capture.flatbuffer import DamagedError
from rkdiff.capture.vendor import environment
from rkdiff.capture.vendor.compile import build_model, trace_of
from rkdiff.capture.vendor.process import CompilerError
from rkdiff.errors import RkdiffError
from rkdiff.execute.software import SoftwareNpu
from rkdiff.network.results import LayersReport

if TYPE_CHECKING:
    import onnx

_ONLY_FEATURES = (
    "Add", "And", "Concat", "Div", "Einsum", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "MatMul",
    "Max", "Mean", "Min", "Mod", "Mul", "Or", "Sub", "Sum", "Where", "Xor",
)  # fmt: skip
"""All operands of these stay inputs. Of other ops only the first does, since the compiler wants constant weights."""
REFUSED, NO_REFERENCE, UNCHECKED = "refused", "no reference", "unchecked"
RIGHT, EXPLAINED, UNEXPLAINED = "right", "explained", "unexplained"


def measure(options: Options) -> Iterator[Figure]:
    folders = node_tests()[:: 60 if options.quick else 1]
    outcomes = {folder.name: outcome_of(checked(folder)) for folder in folders}
    counts = Counter(outcomes.values())
    yield Figure("node tests that the compiler accepts", f"{len(folders) - counts[REFUSED]} of {len(folders)}")
    yield Figure("with no defect", str(counts[RIGHT]))
    yield Figure("with a defect whose cause is named", str(counts[EXPLAINED]))
    for kind, title in (
        (UNEXPLAINED, "with a defect of unknown cause"),
        (UNCHECKED, "with a layer that is stood in for"),
        (NO_REFERENCE, "that the reference cannot run"),
    ):
        names = ", ".join(name.removeprefix("test_") for name, outcome in outcomes.items() if outcome == kind)
        yield Figure(title, f"{counts[kind]} {names}".strip(), goal="none", met=not names)


def node_tests() -> list[Path]:
    pattern = "lib/*/site-packages/onnx/backend/test/data/node/test_*"
    if folders := sorted(environment.folder_of(environment.DEFAULT_VERSION).glob(pattern)):
        return folders
    raise Unavailable("this needs the vendor's compiler: rkdiff vendor install")


def outcome_of(report: LayersReport | RkdiffError) -> str:
    if isinstance(report, RkdiffError):
        return REFUSED if isinstance(report, CompilerError | DamagedError) else NO_REFERENCE
    if defects := [layer for layer in report.layers if layer.verdict == "defect"]:
        known = all(any(clue.source == "known fault" for clue in layer.clues) for layer in defects)
        return EXPLAINED if known else UNEXPLAINED
    return UNCHECKED if report.unchecked else RIGHT


def checked(folder: Path) -> LayersReport | RkdiffError:
    from rkdiff.network.onnx.layers import VendorComparison
    from rkdiff.network.onnx.model import parse_onnx

    model, inputs = with_constant_weights(folder)
    try:
        build = build_model(content := model.SerializeToString())
        return VendorComparison(parse_onnx(content), inputs, SoftwareNpu(), stream=trace_of(build)).layers()
    except RkdiffError as error:
        return error


def with_constant_weights(folder: Path) -> tuple[onnx.ModelProto, dict[str, Any]]:
    """The test's model, and the values of the inputs that it keeps."""
    import onnx

    model, inputs = onnx.load(folder / "model.onnx"), {}
    graph = model.graph
    keeps_all = len(graph.node) == 1 and graph.node[0].op_type in _ONLY_FEATURES
    for number, entry in enumerate(list(graph.input)):
        if entry.type.HasField("tensor_type"):
            tensor = onnx.load_tensor(folder / "test_data_set_0" / f"input_{number}.pb")
            if keeps_all or not number:
                inputs[entry.name] = onnx.numpy_helper.to_array(tensor)
            else:
                tensor.name = entry.name
                graph.initializer.append(tensor)
                graph.input.remove(entry)
    model.ir_version = max(model.ir_version, 4)
    return model, inputs
