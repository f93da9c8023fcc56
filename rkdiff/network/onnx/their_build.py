"""Sets a source model up as an existing `.rknn` was built from it: its sizes, its outputs and its normalisation."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from rkdiff.capture.formats import read_content
from rkdiff.capture.rknn import WITHOUT_WEIGHTS, read_rknn, recognises
from rkdiff.capture.rknn_attributes import normalisation_of
from rkdiff.capture.vendor.model_options import ModelOptions
from rkdiff.capture.vendor.source_model import SourceModel, input_specs, open_model, read_proto
from rkdiff.errors import RkdiffError
from rkdiff.network.onnx.matching import source_name
from rkdiff.trace import Tensor, Trace
from rkdiff.util.downloads import reject_failed_download
from rkdiff.util.files import naming, read_bytes
from rkdiff.workload.input_spec import InputSpec, Normalisation


def open_with_build(
    path: Path, data: bytes, built: Path, options: ModelOptions, seed: int
) -> tuple[SourceModel, Trace]:
    with naming(built):
        reject_failed_download(content := read_bytes(built))
        trace = read_content(content)
        if WITHOUT_WEIGHTS in trace.notes:
            raise RkdiffError("it was built with remove_weight, so its weights are in another file: check that one")
        if not trace.ops:
            raise RkdiffError("--rknn needs a compiled model, and this names no ops")
    with naming(path):
        proto = read_proto(data)
        stated = {spec.name: spec for spec in input_specs(proto)}
    made = {name for node in proto.graph.node for name in node.output} | stated.keys()
    outputs = [source_name(tensor.name, made) for tensor in trace.tensors_of("output")]
    inputs = {source_name(tensor.name, stated): tensor for tensor in trace.tensors_of("input")}
    for role, names, known in (("input", inputs, stated), ("output", outputs, made)):
        if unknown := [name for name in names if name not in known]:
            raise RkdiffError(
                f"{built}: its {role} {unknown[0]!r} is not in {path}, so it was built from another model"
            )
    if set(outputs) != {entry.name for entry in proto.graph.output}:
        options = replace(options, outputs=outputs)
    shapes = {name: tensor.shape for name, tensor in inputs.items() if stated[name].is_free and tensor.name == name}
    with naming(path):
        source = open_model(data, path.parent, options, seed, shapes)
    sizes = {spec.name: spec.shape for spec in source.specs if spec.name in shapes}
    if sizes != shapes and recognises(content):
        trace = read_rknn(content, sizes)
    specs = tuple(_as_built(spec, trace) for spec in source.specs)
    return replace(source, specs=specs), trace


def _as_built(spec: InputSpec, trace: Trace) -> InputSpec:
    tensor = next((tensor for tensor in trace.tensors_of("input") if tensor.name == spec.name), None)
    normalisation = Normalisation(*normalisation_of(trace.origin).get(spec.name, ())).checked_for(spec)
    return replace(spec, normalisation=normalisation, noise_range=_calibrated_range(tensor) if tensor else None)


def _calibrated_range(tensor: Tensor) -> tuple[float, float] | None:
    if not tensor.scales or np.dtype(tensor.dtype).kind not in "iu":
        return None
    limits, zero_point = np.iinfo(tensor.dtype), next(iter(tensor.zero_points), 0)
    return (limits.min - zero_point) * tensor.scales[0], (limits.max - zero_point) * tensor.scales[0]
