"""The placement of an ExecuTorch program."""

from __future__ import annotations

from rkdiff.capture.pte import Method, PteCall, PteProgram, PteTensor
from rkdiff.diagnose.placement.model import CPU, NPU, PlacedOp, PlacedTensor, Placement, crossings_of
from rkdiff.diagnose.placement.sizes import tensor_bytes

TOOLCHAIN = "ExecuTorch"
_CPU_BACKENDS = ("XnnpackBackend",)
_NPU_BACKENDS = ("EthosUBackend", "ArmBackend", "NeutronBackend", "QnnBackend", "NeuropilotBackend")
_SPECS = {"target": "chip", "tosa_spec": "profile"}


def pte_placement(program: PteProgram) -> Placement:
    method = next((each for each in program.methods if each.name == "forward"), program.methods[0])
    roles = dict.fromkeys(method.outputs, "output") | dict.fromkeys(method.inputs, "input")
    tensors = {index: _tensor(tensor, roles.get(index)) for index, tensor in method.tensors.items()}
    defined = {index for index, tensor in tensors.items() if tensor.role in ("input", "constant")}
    ops = []
    for number, call in enumerate(method.calls):
        ops.append(_op(number, call, method, tensors, defined))
        defined.update(call.tensors)
    backends = sorted({delegate.backend for delegate in method.delegates})
    notes = [
        f"rkdiff does not know what {backend} runs on, and counts it as the NPU."
        for backend in backends
        if backend not in (*_CPU_BACKENDS, *_NPU_BACKENDS)
    ]
    if len(program.methods) > 1:
        notes.append(f"The program has {len(program.methods)} methods; this is {method.name}.")
    specs = {
        label: delegate.compile_specs[key][:80].decode(errors="replace")
        for delegate in method.delegates
        for key, label in _SPECS.items()
        if key in delegate.compile_specs
    }
    memory = {
        "weights": sum(tensor.bytes or 0 for tensor in tensors.values() if tensor.role == "constant"),
        "delegates": sum(len(delegate.data) for delegate in method.delegates),
        "features": method.planned_bytes,
    }
    return Placement(
        toolchain=TOOLCHAIN,
        ops=tuple(ops),
        crossings=crossings_of(ops),
        tensors=tuple(tensors.values()),
        versions={**specs, "backends": ", ".join(backends) or "none", "format": str(program.version)},
        memory={purpose: size for purpose, size in memory.items() if size},
        notes=tuple(notes),
    )


def _tensor(tensor: PteTensor, role: str | None) -> PlacedTensor:
    order = list(tensor.dim_order)
    permuted = order != sorted(order) and sorted(order) == list(range(len(tensor.shape)))
    return PlacedTensor(
        name=tensor.name,
        role=role or ("constant" if tensor.constant else "intermediate"),
        dtype=tensor.dtype,
        shape=tensor.shape,
        layout="permuted" if permuted else "plain",
        native_shape=tuple(tensor.shape[axis] for axis in order) if permuted else (),
        bytes=tensor_bytes(tensor.dtype, tensor.shape),
    )


def _op(number: int, call: PteCall, method: Method, tensors: dict[int, PlacedTensor], defined: set[int]) -> PlacedOp:
    """A call's outputs are the tensors that nothing before it has given a value."""
    used = [tensors[index] for index in call.tensors]
    program = 0 if call.delegate is None else len(method.delegates[call.delegate].data)
    return PlacedOp(
        name=f"call {number}",
        type=call.type,
        device=CPU if call.delegate is None or call.type in _CPU_BACKENDS else NPU,
        inputs=tuple(tensors[index].name for index in call.tensors if index in defined),
        outputs=tuple(tensors[index].name for index in call.tensors if index not in defined),
        weight_bytes=program + sum(tensor.bytes or 0 for tensor in used if tensor.role == "constant"),
        feature_bytes=sum(tensor.bytes or 0 for tensor in used if tensor.role != "constant"),
        opaque=call.delegate is not None,
    )
