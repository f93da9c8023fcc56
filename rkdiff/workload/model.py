"""The Workload: what is computed, as a graph of ops with constants. A name and an ONNX file both become one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray

from rkdiff.hardware.dtype import FLOAT16, DType
from rkdiff.workload.operands import Floats, noise

Sizes = tuple[int, ...]


class Constant(NamedTuple):
    """Weights, a bias or any other operand that does not depend on the inputs."""

    name: str
    shape: Sizes
    values: Callable[[], NDArray[Any]]
    """Called only when the data is wanted."""

    @classmethod
    def of(cls, name: str, array: NDArray[Any]) -> Constant:
        return cls(name, array.shape, lambda: array)

    def reshaped(self, shape: Sizes) -> Constant:
        return self if shape == self.shape else Constant(self.name, shape, lambda: self.values().reshape(shape))


class Operation(NamedTuple):
    """One node of the graph. Its kind and attributes are ONNX's. An optional input that is left out has no name."""

    kind: str
    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any] = {}


@dataclass(frozen=True, eq=False)
class Workload:
    name: str
    """The canonical name, or that of the file."""
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    operations: tuple[Operation, ...] = field(repr=False)
    """In an order in which they can run."""
    shapes: Mapping[str, Sizes] = field(repr=False)
    """Of the inputs and of all that the operations make."""
    constants: Mapping[str, Constant] = field(repr=False)
    dtype: DType = FLOAT16
    """What the NPU is to compute in. The graph itself is in real numbers."""
    seed: int | None = None
    """Set where the name and this seed give the constants."""
    opset: int = 13
    types: Mapping[str, str] = field(default_factory=dict, repr=False)
    """numpy's names for the types of the tensors that are not float32."""

    def type_of(self, tensor: str) -> str:
        return self.types.get(tensor, "float32")

    @property
    def input_shapes(self) -> list[Sizes]:
        return [self.shapes[name] for name in self.inputs]

    @property
    def output_shapes(self) -> list[Sizes]:
        return [self.shapes[name] for name in self.outputs]

    def seeded_inputs(self) -> list[Floats]:
        """One array for each input. They are also the int8 calibration sample of a named workload."""
        return [noise(shape, self.seed or 0, stream) for stream, shape in enumerate(self.input_shapes)]

    def constant(self, name: str) -> NDArray[Any] | None:
        """A named workload has at most `weights` and `bias`."""
        return self.constants[name].values() if name in self.constants else None

    def __str__(self) -> str:
        return self.name
