"""LiteRT's reference kernels on a model or a part of it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from rkdiff.errors import RkdiffError
from rkdiff.network.litert.model import LitertModel
from rkdiff.network.litert.process import LitertRuntime
from rkdiff.network.results import Fault
from rkdiff.workload.input_spec import Arrays


@dataclass(frozen=True)
class LitertReference:
    model: LitertModel
    runtime: LitertRuntime

    def everything(self, inputs: Arrays) -> Arrays:
        graph = self.model.graph
        return {**inputs, **self._run(range(len(graph.nodes)), inputs, list(graph.producers), timed=False)[0]}

    def compute(self, outputs: Sequence[str], inputs: Arrays, *, timed: bool = False) -> tuple[Arrays, float]:
        """Some tensors from others, and the time that this takes."""
        return self._run(self.model.graph.between(inputs, outputs), inputs, outputs, timed)

    def _run(self, part: Collection[int], values: Arrays, outputs: Sequence[str], timed: bool) -> tuple[Arrays, float]:
        names = self.model.graph.inputs_of(part)
        if missing := [name for name in names if name not in values]:
            raise RkdiffError(f"the reference has no value for the tensor {missing[0]!r}")
        run = self.runtime.run(self.model.cut(part, values, outputs), [values[name] for name in names], timed=timed)
        if isinstance(run, Fault) and self.model.custom_types and "custom op" in run.message:
            raise RkdiffError(
                f"the reference kernels cannot run {', '.join(self.model.custom_types)}: "
                "name the model that this one was converted from with --reference"
            )
        if isinstance(run, Fault):
            raise RkdiffError(f"LiteRT's reference kernels cannot run the model ({run})")
        return dict(zip(outputs, run.outputs, strict=True)), run.seconds
