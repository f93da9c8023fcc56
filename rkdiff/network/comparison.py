"""What `layers` and `reduce` need of a model on a device."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Protocol

from rkdiff.errors import RkdiffError
from rkdiff.network.graph import Model
from rkdiff.network.results import LayersReport
from rkdiff.numerics.deviation import Deviation
from rkdiff.trace import Trace
from rkdiff.workload.input_spec import Arrays

Progress = Callable[[int, int], None]
"""Told how many steps are done, and of how many."""


class UnrunnableModelError(RkdiffError):
    """The reference refuses a model, or a part that was cut from one."""


def unwatched(done: int, total: int) -> None:
    """A `Progress` that shows nothing."""


class ModelComparison(Protocol):
    """A model and its inputs, a device and a reference."""

    @property
    def model(self) -> Model: ...

    @property
    def values(self) -> Arrays:
        """The reference's result for every tensor."""

    @property
    def trace(self) -> Trace | None:
        """The register stream that runs, where rkdiff has it."""

    def layers(self, progress: Progress = unwatched) -> LayersReport: ...

    def output_errors(self) -> dict[str, Deviation] | None:
        """From one plain run of the whole model. None if it does not run to its end."""

    def with_inputs(self, inputs: Arrays) -> ModelComparison: ...

    def restricted(self, part: Collection[int]) -> ModelComparison:
        """The same for a sub-model, fed the reference's values."""
