"""Gives the tensors of an int8 graph their scales: those that are given, else those that the samples call for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.errors import RkdiffError
from rkdiff.layout.quantise import KernelScales, Quantisation, Scales, calibrate
from rkdiff.workload.evaluate import evaluate
from rkdiff.workload.model import Constant, Workload
from rkdiff.workload.operands import Floats

Sample = Sequence[NDArray[Any]]
"""One array for each input."""
Source = Callable[[], Floats]
"""The real values of a tensor in all samples, one after another. Called only when a scale has to be calibrated."""

_DISCARDING = ("Relu", "Clip", "MaxPool")
"""What only one of these reads needs no wider a range than the result has."""


class Quantiser:
    def __init__(
        self,
        workload: Workload,
        samples: Sequence[Sample],
        scales: Scales,
        stated: Mapping[str, tuple[Quantisation, ...]],
    ) -> None:
        """`scales` overrule those that the model states. A named workload is calibrated on its seeded inputs."""
        self._workload, self._given_samples, self._scales, self._stated = workload, samples, scales, stated
        self._scalable: list[str] = []

    def of_tensor(
        self, *names: str, values: Source | None = None, fallback: Quantisation | None = None
    ) -> Quantisation:
        """By the first of its names that has a scale. `values` are for a tensor that the source graph lacks."""
        # The vendor gives a tensor this ending when it adds axes to it.
        for name in (*names, *(x for name in names if (x := f"{name}-rs") in self._scales.tensors)):
            if given := self._given(name, 1):
                return given[0]
        if not self._samples:
            if fallback is None:
                raise RkdiffError(f"there is no scale for {names[-1]!r}; give calibration samples")
            return fallback
        return calibrate(values() if values else self._ranges[names[-1]])

    def of_kernels(self, weights: Constant, kernels: int) -> KernelScales:
        if given := self._given(weights.name, kernels):
            scales, zero_points = zip(*given, strict=True)
            return KernelScales(np.array(scales), np.array(zero_points, np.int32))
        return KernelScales.fitted(weights.values())

    def values(self, name: str) -> Floats:
        """Of a tensor of the source graph."""
        return np.concatenate([np.asarray(arrays[0], np.float32) for arrays in self._evaluated([name])])

    def check_all_used(self) -> None:
        unknown = [name for name in self._scales.tensors if name not in self._scalable]
        if unknown and self._scales.file:
            known = f"scales can be given for {', '.join(dict.fromkeys(self._scalable))}"
            known = known if self._workload.dtype.is_integer else "the shape is not int8"
            raise RkdiffError(f"{self._scales.file} has a scale for {unknown[0]!r}, but {known}")

    def _given(self, name: str, count: int) -> tuple[Quantisation, ...]:
        self._scalable.append(name)
        given = self._scales.tensors.get(name) or self._stated.get(name, ())
        if len(given) not in (0, 1, count):
            wanted = "one" if count == 1 else f"one, or one for each of its {count} kernels"
            raise RkdiffError(
                f"{self._scales.file or 'the trace'} has {len(given)} scales for {name!r}; it takes {wanted}"
            )
        return given

    @cached_property
    def _samples(self) -> Sequence[Sample]:
        return self._given_samples or ([] if self._workload.seed is None else [self._workload.seeded_inputs()])

    @cached_property
    def _ranges(self) -> dict[str, Floats]:
        """The lowest and the highest value of each tensor."""
        workload = self._workload
        names = [*workload.inputs, *(name for operation in workload.operations for name in operation.outputs if name)]
        extremes = np.array([[(x.min(), x.max()) for x in arrays] for arrays in self._evaluated(names)], np.float32)
        if not (finite := np.isfinite(extremes).all(axis=(0, 2))).all():
            raise RkdiffError(
                f"on the calibration samples, {names[int(finite.argmin())]!r} is infinite or not a number"
            )
        ranges = dict(zip(names, extremes.swapaxes(0, 1), strict=True))
        readers = Counter([*workload.outputs, *(name for node in workload.operations for name in node.inputs)])
        for operation in reversed(workload.operations):
            if operation.kind in _DISCARDING and readers[operation.inputs[0]] == 1:
                ranges[operation.inputs[0]] = ranges[operation.outputs[0]]
        return ranges

    def _evaluated(self, names: list[str]) -> Iterator[list[NDArray[Any]]]:
        workload = self._workload
        if workload.seed is not None:
            yield from ([results[name] for name in names] for results in self._named_results)
            return
        from rkdiff.workload.onnx_file import OnnxEvaluator

        yield from map(OnnxEvaluator(workload, names), self._samples)

    @cached_property
    def _named_results(self) -> list[dict[str, NDArray[Any]]]:
        return [evaluate(self._workload, sample) for sample in self._samples]
