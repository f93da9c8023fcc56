"""How often `layers` puts a spoilt register down to the right layer, and how often it blames a healthy one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.harness import Figure, Options, Unavailable
from rkdiff.capture.vendor.environment import is_installed
from rkdiff.decode.edit import Edit, with_edits
from rkdiff.decode.family import register_state
from rkdiff.decode.state import State
from rkdiff.execute.software import SoftwareNpu
from rkdiff.network.results import Layer, LayersReport
from rkdiff.workload.inputs import read_inputs

_HARMFUL = 0.05
"""A flipped bit counts when its layer stops, or when the layer's error grows by this share of the signal."""
_COSINE = 0.99
_BASELINE = f"first layer of a whole run whose cosine is below {_COSINE}"


def measure(options: Options) -> Iterator[Figure]:
    if not is_installed():
        raise Unavailable("this needs the vendor's compiler: rkdiff vendor install")
    from rkdiff.network.onnx.layers import VendorComparison
    from rkdiff.network.onnx.model import parse_onnx
    from tests.support.networks import NETWORKS

    random = np.random.default_rng(options.seed)
    for precision in ("fp16", "int8"):
        outcomes: list[tuple[bool, bool]] = []
        healthy_layers: list[Layer] = []
        for build in list(NETWORKS.values())[: 1 if options.quick else None]:
            model = parse_onnx(build(small=True))
            inputs, *samples = (read_inputs(model.graph.inputs, [], options.seed + number) for number in range(5))
            comparison = VendorComparison(model, inputs, SoftwareNpu(), samples if precision == "int8" else ())
            healthy, state = comparison.layers(), register_state(comparison.trace)
            healthy_layers += healthy.layers
            for _ in range(8 if options.quick else 60):
                target = random.choice([number for number, layer in enumerate(healthy.layers) if layer.tasks])
                edit = _flipped_bit(state, int(random.choice(healthy.layers[target].tasks)), random)
                spoilt = replace(comparison, stream=with_edits(comparison.trace, [edit], state)).layers()
                if _is_harmed(healthy.layers[target], spoilt):
                    outcomes.append(_who_names(healthy.layers[target], spoilt))
        ours, theirs = (sum(outcome[side] for outcome in outcomes) for side in (0, 1))
        yield Figure(
            f"layers, {precision}: harmful bit flips put down to their layer",
            f"{ours} of {len(outcomes)}",
            f"{theirs} of {len(outcomes)} ({_BASELINE})",
        )
        blamed = sum(layer.verdict in ("defect", "poor scale") for layer in healthy_layers)
        low = sum(map(_has_low_cosine, healthy_layers))
        yield Figure(
            f"layers, {precision}: healthy layers blamed",
            f"{blamed} of {len(healthy_layers)}",
            f"{low} of {len(healthy_layers)} (cosine below {_COSINE})",
            "none",
            not blamed,
        )


def _flipped_bit(state: State, task: int, random: np.random.Generator) -> Edit:
    """In a field that is not zero: most of the others are modes that the software NPU refuses."""
    fields = [
        (field, stored)
        for column in np.flatnonzero(state.known[task] & state.active[task])
        for field in state.registers[column].fields
        if (stored := field.extract(int(state.values[task, column]))) and state.registers[column].block != "PC"
    ]
    field, stored = fields[random.integers(len(fields))]
    return Edit(task, field, stored ^ 1 << int(random.integers(stored.bit_length())))


def _is_harmed(healthy: Layer, spoilt: LayersReport) -> bool:
    layer = next((layer for layer in spoilt.layers if set(healthy.tasks) <= set(layer.tasks)), None)
    if layer is None or layer.device == "stand-in" or healthy.added is None:
        return False
    return layer.added is None or layer.added.non_finite > 0 or layer.added.relative > healthy.added.relative + _HARMFUL


def _who_names(healthy: Layer, spoilt: LayersReport) -> tuple[bool, bool]:
    # A job that does not finish shows itself, so the baseline is given those too.
    by_cosine = next(
        (layer for layer in spoilt.layers if (layer.clues and not layer.added) or _has_low_cosine(layer)), None
    )
    ours, theirs = (
        bool(layer and set(healthy.tasks) & set(layer.tasks)) for layer in (spoilt.first("defect"), by_cosine)
    )
    return ours, theirs


def _has_low_cosine(layer: Layer) -> bool:
    return layer.inherited is not None and (layer.inherited.cosine < _COSINE or layer.inherited.non_finite > 0)
