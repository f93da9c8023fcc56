"""Checks a model's outputs on every sample, and its layers on the sample that comes out worst."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from rkdiff.network.comparison import ModelComparison, Progress, unwatched
from rkdiff.network.results import LayersReport, OutputResult
from rkdiff.numerics.deviation import Deviation
from rkdiff.workload.input_spec import Arrays


@dataclass(frozen=True)
class OutputLimits:
    """The user's own tolerance for the outputs."""

    min_cosine: float | None = None
    max_error: float | None = None

    def passes(self, error: Deviation) -> bool | None:
        """None where the user has set no limit."""
        if self.min_cosine is None and self.max_error is None:
            return None
        close = self.min_cosine is None or error.cosine >= self.min_cosine
        small = self.max_error is None or error.max * error.step <= self.max_error
        return close and small and not error.non_finite


NO_LIMITS = OutputLimits()


class WorstSample(NamedTuple):
    label: str
    errors: dict[str, dict[str, Deviation]]
    """By sample and output. Empty where there is only one sample, which the run of the layers measures."""


def check_model(
    comparison: ModelComparison,
    samples: Mapping[str, Arrays],
    limits: OutputLimits = NO_LIMITS,
    progress: Progress = unwatched,
) -> LayersReport:
    """`comparison` is set up for the first of the samples, which are keyed by their names."""
    worst = worst_sample(comparison, samples, limits, progress)
    checked = comparison.with_inputs(samples[worst.label]) if len(samples) > 1 else comparison
    return with_outputs(checked.layers(progress), comparison.model.graph.outputs, worst, limits)


def worst_sample(
    comparison: ModelComparison, samples: Mapping[str, Arrays], limits: OutputLimits, progress: Progress
) -> WorstSample:
    errors, label = every_output(comparison, samples, limits, progress) if len(samples) > 1 else ({}, min(samples))
    return WorstSample(label, errors)


def with_outputs(report: LayersReport, names: Sequence[str], worst: WorstSample, limits: OutputLimits) -> LayersReport:
    """`report` has the layers on the worst sample."""
    own = {layer.tensor: layer.inherited for layer in report.layers if layer.is_output and layer.inherited}
    errors = {**worst.errors, worst.label: own}
    whole = not any(layer.stood_in for layer in report.layers)
    outputs = tuple(
        _summary(name, {label: each[name] for label, each in errors.items() if name in each}, limits, whole)
        for name in names
        if name in own
    )
    return replace(report, outputs=outputs, inputs=worst.label, samples=len(errors))


def every_output(
    comparison: ModelComparison,
    samples: Mapping[str, Arrays],
    limits: OutputLimits = NO_LIMITS,
    progress: Progress = unwatched,
) -> tuple[dict[str, dict[str, Deviation]], str]:
    """The error of each output on each sample, and the worst sample. It stops at a sample that does not run."""
    errors: dict[str, dict[str, Deviation]] = {}
    for number, (label, sample) in enumerate(samples.items()):
        progress(number, len(samples))
        found = comparison.with_inputs(sample).output_errors()
        if found is None:
            return errors, label
        errors[label] = found

    def badness(label: str) -> tuple[bool, int, float]:
        each = ((limits.passes(error) is False, error.non_finite, error.relative) for error in errors[label].values())
        return max(each, default=(False, 0, 0))

    return errors, max(errors, key=badness)


def _summary(name: str, errors: Mapping[str, Deviation], limits: OutputLimits, whole: bool) -> OutputResult:
    worst = min(errors, key=lambda label: (-errors[label].non_finite, errors[label].cosine))
    failed = [label for label, error in errors.items() if limits.passes(error) is False]
    return OutputResult(
        name=name,
        cosine=errors[worst].cosine,
        max_error=max(error.max * error.step for error in errors.values()),
        non_finite=errors[worst].non_finite,
        # A result in which the reference stood in for an op can fail, but it cannot pass.
        passed=False if failed else (whole or None) and limits.passes(errors[worst]),
        complete=whole,
        worst_input=worst,
        failed_inputs=tuple(failed),
    )
