"""A trace on a device, run op by op or whole, with its tensors as logical arrays."""

from __future__ import annotations

import math
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rkdiff.errors import RkdiffError
from rkdiff.execute import host, values
from rkdiff.execute.device import (
    Device,
    DroppedWriteError,
    ExecutionError,
    PoolingUnsupportedError,
    UnsupportedModeError,
)
from rkdiff.execute.image import DeviceImage
from rkdiff.execute.loader import loaded_trace
from rkdiff.execute.numpy_ops import evaluate_with_numpy
from rkdiff.execute.padded_rows import PaddedCopies, padded, unpadded
from rkdiff.execute.software import SoftwareNpu
from rkdiff.execute.steps import HostStep, NpuStep, Step, npu_step, only_pools, op_steps, run_steps
from rkdiff.execute.variable_weights import variable_weights
from rkdiff.hardware.chip import MODELLED_CHIPS, chip_named
from rkdiff.layout import features
from rkdiff.trace import Op, Tensor, Trace


class CannotExecute(UnsupportedModeError):
    """rkdiff lacks a way to run an op. That says nothing against the model."""

    def __init__(self, op: Op, reason: str, task: int | None = None, field: str = "") -> None:
        super().__init__(reason, task, field)
        self.op = op
        self.args = (f"{op.type} {op.name!r} cannot be executed: {self}",)


class Session:
    """A context manager; leaving it frees the trace's memory, and leaves the device open.

    Intermediate tensors share memory, so read one right after the op that makes it.
    """

    def __init__(self, trace: Trace, device: Device | None = None, cores: int | None = None) -> None:
        self.trace = trace.schedule(cores)
        self.chip = chip_named(trace.origin.chip)
        if not self.chip.modelled:
            raise RkdiffError(f"only {MODELLED_CHIPS} streams can be executed, and this one is for the {self.chip}")
        self.remark = ""
        """What a verdict has to add about how the stream was run."""
        self.device: Device = device or SoftwareNpu(self.chip)
        self._tensors = {tensor.name: tensor for tensor in trace.tensors}
        self._loaded = loaded_trace(self.trace)
        self._image = DeviceImage(self._loaded, self.device)
        self._replayed = 0
        try:
            self._replay_writes(0)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._image.close()

    def tensor(self, name: str) -> Tensor:
        if name not in self._tensors:
            raise RkdiffError(f"the trace has no tensor named {name!r}")
        return self._tensors[name]

    def write(self, name: str, array: NDArray[Any]) -> None:
        """Real values, which are rounded or quantised."""
        tensor = self.tensor(name)
        self.write_raw(name, values.encode(np.asarray(array), tensor))

    def write_raw(self, name: str, stored: NDArray[Any]) -> None:
        tensor = self.tensor(name)
        self.write_bytes(tensor.buffer, tensor.offset, features.pack(stored, tensor, self.chip))

    def read(self, name: str) -> NDArray[np.float32]:
        return values.decode(self.read_raw(name), self.tensor(name))

    def read_raw(self, name: str) -> NDArray[Any]:
        tensor = self.tensor(name)
        content = self.read_bytes(tensor.buffer, tensor.offset, features.size_of(tensor, self.chip))
        return features.unpack(content, tensor, self.chip)

    def write_bytes(self, buffer: str, offset: int, data: bytes) -> None:
        """What passes the end of the allocation is left out: a tensor's last plane may lack its padding."""
        if buffer not in self._image.locations:
            raise RkdiffError(f"no task uses the buffer {buffer!r}")
        memory, start = self._image.locations[buffer]
        self.device.write(memory, start + offset, memoryview(data)[: max(memory.size - start - offset, 0)])

    def read_bytes(self, buffer: str, offset: int = 0, size: int | None = None) -> bytes:
        """By default, to the end of the buffer. Fewer bytes where the allocation ends."""
        size = self.trace.buffer(buffer).size - offset if size is None else size
        if buffer not in self._image.locations:
            return (self.trace.buffer(buffer).data or b"")[offset : offset + size]
        memory, start = self._image.locations[buffer]
        return self.device.read(memory, start + offset, max(min(size, memory.size - start - offset), 0))

    def run(self) -> None:
        """Run the whole stream, with its CPU ops. A dropped write does not stop it. The first error is raised."""
        faults: list[ExecutionError] = []
        for step in run_steps(self._loaded):
            try:
                self._run_step(step, pool_in_software=True)
            except ExecutionError as error:
                faults.append(error)
                if not isinstance(error, DroppedWriteError):
                    break
        if faults:
            raise faults[0]

    def run_job(self, job: int, positions: list[int] | None = None) -> None:
        """Replay what the host wrote before a job, and run it, or only its tasks at those positions."""
        chosen = range(len(self.trace.jobs[job].tasks)) if positions is None else positions
        self._run_step(npu_step(self._loaded, job, chosen))

    def run_op(self, index: int) -> None:
        """Raises CannotExecute for an op that rkdiff cannot run, and ExecutionError for a faulty one."""
        if step := self._op_steps[index]:
            self._run_step(step)

    @cached_property
    def _op_steps(self) -> list[Step | None]:
        return op_steps(self._loaded)

    def _run_step(self, step: Step, pool_in_software: bool = False) -> None:
        if isinstance(step, HostStep):
            self._run_on_host(self.trace.ops[step.op])
            return
        self._replay_writes(step.job)
        if step.packs is not None:
            self._pack_weights(self.trace.ops[step.packs])
        if step.pads:
            self._run_on_padded_copies(step._replace(pads=None), step.pads)
            return
        try:
            self._image.submit(step)
        except UnsupportedModeError as error:
            # A stream that only pools would not touch the device at all.
            can_share = pool_in_software and not all(map(only_pools, self.trace.tasks))
            if not (isinstance(error, PoolingUnsupportedError) and can_share):
                raise self._named(error) from None
            self._run_with_pooling_in_software(step)

    def _run_with_pooling_in_software(self, step: NpuStep) -> None:
        tasks = self.trace.jobs[step.job].tasks
        in_op_order = sorted(step.positions, key=lambda position: tasks[position].op or 0)
        self.remark = "Pooling ran on the software NPU, because this driver cannot wait for the PPU."
        for pools, stretch in groupby(in_op_order, lambda position: only_pools(tasks[position])):
            if pools:
                self._image.run_in_software(step.job, stretch)
            else:
                self._run_step(step._replace(positions=tuple(sorted(stretch))))

    def _run_on_padded_copies(self, step: NpuStep, copies: PaddedCopies) -> None:
        op = copies.op
        if copies.variable_state:
            raise CannotExecute(op, "its rows are not whole atoms, and where its initial state then goes is not known")
        if copies.input:
            self.write_bytes(copies.input.buffer, 0, padded(self.read_raw(op.inputs[0]), self.chip))
        self._run_step(step)
        if copies.outputs:
            tensors = [self.tensor(name) for name in op.outputs]
            arrays = unpadded(self.read_bytes(copies.outputs.buffer), tensors, self.chip)
            for tensor, stored in zip(tensors, arrays, strict=True):
                self.write_raw(tensor.name, stored)

    def _pack_weights(self, op: Op) -> None:
        weights = variable_weights(op, self._tensors)
        stored = self.read_raw(weights.source.name)
        self.write_bytes(weights.packed.buffer, weights.packed.offset, weights.kernels(stored, self.chip))
        if weights.bias:
            compiled = self.trace.buffer(weights.bias.buffer).data or b""
            self.write_bytes(weights.bias.buffer, 0, weights.corrected_bias(stored, compiled))

    def _run_on_host(self, op: Op) -> None:
        operands = [self._operand(name) for name in op.inputs if not name.endswith(host.SCRATCH_SUFFIX)]
        shapes = [self.tensor(name).shape for name in op.outputs]
        try:
            results = host.evaluate(op, operands, shapes)
        except host.UnknownOpError as error:
            results = evaluate_with_numpy(op, operands) or []
            if [result.size for result in results] != [math.prod(shape) for shape in shapes]:
                raise CannotExecute(op, str(error)) from None
        for name, result, shape in zip(op.outputs, results, shapes, strict=True):
            self.write(name, result.reshape(shape))

    def _operand(self, name: str) -> host.Operand:
        if name not in self._tensors or name.startswith(host.ABSENT_PREFIX):
            return None
        tensor = self._tensors[name]
        stored = self.read_raw(name)
        return values.decode(stored, tensor) if stored.dtype.kind == "f" or tensor.scales else stored

    def _named(self, error: ExecutionError) -> ExecutionError:
        index = None if error.task is None else self.trace.tasks[error.task].op
        if index is None or not 0 <= index < len(self.trace.ops):
            return error
        return CannotExecute(self.trace.ops[index], error.reason, error.task, error.field)

    def _replay_writes(self, job: int) -> None:
        for waiting in self.trace.jobs[self._replayed : job + 1]:
            for patch in waiting.writes:
                if patch.buffer in self._image.locations:
                    self.write_bytes(patch.buffer, patch.offset, patch.data)
        self._replayed = max(self._replayed, job + 1)
