"""What `infer` reports about one range of a register's bits."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from rkdiff.hardware.schema import Register
from rkdiff.infer.bits import BitRange
from rkdiff.infer.expressions import Formula
from rkdiff.infer.quantities import FLAGS, SHAPE_VARIABLES
from rkdiff.workload.shape import Shape


@dataclass(frozen=True)
class Scatter:
    """The stored values against the quantity that they follow most closely."""

    against: Formula
    points: tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Doubt:
    """What the samples leave open, and a shape whose stream would settle it."""

    question: str
    shape: Shape


@dataclass(frozen=True)
class InferredField:
    register: Register
    place: BitRange
    kind: Literal["formula", "constant", "address", "none found"]
    name: str = ""
    """The schema's name for these bits, if it has one."""
    formula: Formula | None = None
    fitted: int = 0
    """The samples that the search saw."""
    held: int = 0
    tried: int = 0
    """Samples that the search did not see, and of which the formula gave `held` rightly."""
    depends_on: tuple[str, ...] = ()
    """Where no formula was found: the parameters of which a change alone was seen to change the bits."""
    scatter: Scatter | None = None
    doubts: tuple[Doubt, ...] = ()

    @property
    def definitions(self) -> dict[str, Formula]:
        """The named quantities and other fields that the formula uses."""
        parts = self.formula.parts() if self.formula else ()
        return {str(part.head): part.arguments[0] for part in parts if part.is_named}

    def as_json(self) -> dict[str, Any]:
        """`formula` has only a shape's numbers, so it is that for shapes without bias or ReLU where those matter."""
        full = self.formula.expanded() if self.formula else None
        plain = full.replaced(dict.fromkeys(FLAGS, Formula(0))) if full else None
        usable = plain is not None and plain.variables() <= set(SHAPE_VARIABLES)
        return {
            "register": self.register.name,
            "offset": self.register.offset,
            "low": self.place.low,
            "high": self.place.high,
            "name": self.name or None,
            "kind": self.kind,
            "formula": str(plain) if usable else None,
            "assumes": [f"not {flag}" for flag in FLAGS if usable and full and flag in full.variables()],
            "full_formula": str(full) if full else None,
            "fitted": self.fitted,
            "held": self.held,
            "tried": self.tried,
            "depends_on": self.depends_on,
            "doubts": [{"question": doubt.question, "shape": str(doubt.shape)} for doubt in self.doubts],
        }
