"""What `reduce` means by failing: the verdicts of `layers`, or the user's own command."""

from __future__ import annotations

import contextlib
import difflib
import re
import subprocess
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

from rkdiff.capture.vendor.process import CompilerError
from rkdiff.errors import RkdiffError
from rkdiff.network.comparison import ModelComparison
from rkdiff.network.graph import SourceGraph
from rkdiff.network.results import Layer
from rkdiff.util.child_process import Workspace, ending
from rkdiff.util.files import naming
from rkdiff.workload.input_arrays import write_arrays

_CANNOT_TELL = 125
"""As for `git bisect run`."""
_LOG_LINES = 20


@dataclass(frozen=True)
class Symptom:
    kind: str
    """A sub-model counts as failing only when it fails in the same kind of way as the whole."""
    detail: str
    produced_by: str
    layer: Layer | None = None
    log: tuple[str, ...] = ()


class Check(Protocol):
    def __call__(self, comparison: ModelComparison, part: Collection[int], kind: str | None) -> Symptom | None:
        """How the part fails, if it does. With `kind`, other symptoms may be passed over."""


@dataclass(frozen=True)
class LayersCheck:
    """Fails as `layers` does. With `aim`, only a finding in the layer that holds the node or tensor so named counts."""

    aim: str | None = None

    def __call__(self, comparison: ModelComparison, part: Collection[int], kind: str | None) -> Symptom | None:
        graph = comparison.model.graph
        aimed = self._node(graph)
        if aimed is not None and aimed not in part:
            return None
        try:
            report = (comparison if len(part) == len(graph.nodes) else comparison.restricted(part)).layers()
        except CompilerError as error:
            # Names and sizes in the message change as the model shrinks; its first words do not.
            gist = " ".join(re.findall(r"[A-Za-z]+", str(error))[:8])
            return Symptom(gist, str(error), "vendor's compiler")
        findings = report.findings
        if aimed is not None:
            findings = [layer for layer in findings if graph.nodes[aimed].name in (layer.name, *layer.nodes)]
        elif kind is None:
            findings = [report.failure] if report.failure else []
        layer = next((layer for layer in findings if kind in (None, _kind(layer))), None)
        return Symptom(_kind(layer), layer.judgement.reason, layer.produced_by, layer) if layer else None

    def _node(self, graph: SourceGraph) -> int | None:
        if self.aim is None:
            return None
        indices = {**graph.producers, **{node.name: index for index, node in enumerate(graph.nodes)}}
        if self.aim not in indices:
            close = difflib.get_close_matches(self.aim, indices, 1)
            hint = f"; did you mean {close[0]}?" if close else ""
            raise RkdiffError(f"it has no node or tensor named {self.aim!r}{hint}")
        return indices[self.aim]


built_in = LayersCheck()


def _kind(layer: Layer) -> str:
    fault = layer.fault if layer.verdict == "defect" and layer.stood_in else None
    return " ".join((fault.cause, fault.stage, *fault.backtrace[:1])) if fault else layer.verdict


@dataclass(frozen=True)
class CommandCheck:
    """Fails when it exits with anything but 0 or 125, or, with `pattern`, when its output matches."""

    arguments: Sequence[str]
    """`{}` becomes the sub-model's path, which otherwise goes last, and `{inputs}` that of an .npz for it."""
    seconds: float
    pattern: re.Pattern[str] | None = None

    def __call__(self, comparison: ModelComparison, part: Collection[int], kind: str | None) -> Symptom | None:
        model, values = comparison.model, comparison.values
        with contextlib.closing(Workspace()) as workspace:
            paths = {"{}": workspace.folder / f"model{model.suffix}", "{inputs}": workspace.folder / "inputs.npz"}
            paths["{}"].write_bytes(model.cut(part, values))
            write_arrays(paths["{inputs}"], {name: values[name] for name in model.graph.inputs_of(part)})
            arguments = [*self.arguments, *([] if any("{}" in word for word in self.arguments) else ["{}"])]
            filled = [re.sub(r"\{(inputs)?\}", lambda mark: str(paths[mark[0]]), word) for word in arguments]
            status, output = self._run(filled, workspace)
        ended = "timeout" if status is None else ending(status)
        log = tuple(output.splitlines()[-_LOG_LINES:])
        if self.pattern:
            found = self.pattern.search(output)
            return Symptom("match", f"its output holds {found[0]!r}", "your command", log=log) if found else None
        if status in (0, _CANNOT_TELL):
            return None
        return Symptom(ended, f"it ends with {ended}", "your command", log=log)

    def _run(self, arguments: list[str], workspace: Workspace) -> tuple[int | None, str]:
        output = workspace.folder / "output.txt"
        with naming(arguments[0]), open(output, "wb") as file:
            child = workspace.start(arguments, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
        try:
            status = child.wait(self.seconds)
        except subprocess.TimeoutExpired:
            status = None
        return status, output.read_text(errors="replace")
