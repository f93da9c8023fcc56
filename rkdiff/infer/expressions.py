"""Integer formulas, which can be evaluated on many shapes at once and printed as Python."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Column = NDArray[np.int64]
Columns = Mapping[str, Column]
"""The value of each variable in each sample."""

OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "//": np.floor_divide,
    "%": np.mod,
    "min": np.minimum,
    "max": np.maximum,
    "ceil_div": lambda count, divisor: -(-count // divisor),
    "round_up": lambda count, multiple: -(-count // multiple) * multiple,
    "==": np.equal,
    "<": np.less,
    ">": np.greater,
    "in": lambda value, *choices: np.any([value == choice for choice in choices], axis=0),
    "and": np.logical_and,
    "or": np.logical_or,
    "if": np.where,
}
_PRECEDENCE = {"if": 1, "or": 2, "and": 3, "==": 4, "<": 4, ">": 4, "in": 4, "+": 5, "-": 5, "*": 6, "//": 6, "%": 6}
_TIGHTEST = 7


@dataclass(frozen=True)
class Formula:
    """A number, a variable, a named quantity with its definition, or an operation on other formulas."""

    head: str | int
    arguments: tuple[Formula, ...] = ()

    @property
    def is_named(self) -> bool:
        return bool(self.arguments) and self.head not in OPERATIONS

    @cached_property
    def size(self) -> int:
        """What the search minimises: a variable and an operation count 2 each, a number 1 and a named quantity 3."""
        if self.is_named:
            return 3
        return 1 if isinstance(self.head, int) else 2 + sum(argument.size for argument in self.arguments)

    def evaluate(self, columns: Columns) -> Column:
        if isinstance(self.head, int):
            return np.full(len(next(iter(columns.values()))), self.head, np.int64)
        if not self.arguments:
            return columns[self.head]
        values = [argument.evaluate(columns) for argument in self.arguments]
        return values[0] if self.is_named else np.asarray(OPERATIONS[self.head](*values), np.int64)

    def parts(self) -> Iterator[Formula]:
        """This formula and all formulas inside it, outermost first."""
        yield self
        for argument in self.arguments:
            yield from argument.parts()

    def cases(self) -> list[Formula]:
        """The formulas between which its conditions choose."""
        return [case for branch in self.arguments[1:] for case in branch.cases()] if self.head == "if" else [self]

    def variables(self) -> set[str]:
        return {part.head for part in self.parts() if isinstance(part.head, str) and not part.arguments}

    def replaced(self, values: Mapping[str, Formula]) -> Formula:
        """With some variables replaced. Cases that can then not occur are dropped."""
        if not self.arguments:
            return values.get(self.head, self) if isinstance(self.head, str) else self
        arguments = [argument.replaced(values) for argument in self.arguments]
        if self.head == "if":
            return choice(*arguments)
        if self.head in ("and", "or"):
            for known, other in (arguments, arguments[::-1]):
                if isinstance(known.head, int):
                    return other if bool(known.head) == (self.head == "and") else known
        return Formula(self.head, tuple(arguments))

    def expanded(self) -> Formula:
        """With named quantities spelt out."""
        arguments = tuple(argument.expanded() for argument in self.arguments)
        return arguments[0] if self.is_named else Formula(self.head, arguments)

    def __str__(self) -> str:
        if self.is_named or not self.arguments:
            return str(self.head)
        if self.head not in _PRECEDENCE:
            return f"{self.head}({', '.join(map(str, self.arguments))})"
        own, (first, *rest) = _PRECEDENCE[self.head], self.arguments
        if self.head == "if":
            return f"{rest[0]._within(own + 1)} if {first._within(own + 1)} else {rest[1]}"
        if self.head == "in":
            return f"{first._within(own + 1)} in ({', '.join(map(str, rest))})"
        chains = self.head in ("and", "or", "+") and rest[0].head == self.head
        return f"{first._within(own)} {self.head} {rest[0]._within(own + (not chains))}"

    def _within(self, precedence: int) -> str:
        return str(self) if _PRECEDENCE.get(str(self.head), _TIGHTEST) >= precedence else f"({self})"

    def __add__(self, other: Formula | int) -> Formula:
        if isinstance(other, int) and other <= 0:
            return apply("-", self, -other) if other else self
        return apply("+", self, other)

    def __sub__(self, other: Formula | int) -> Formula:
        return self + -other if isinstance(other, int) else apply("-", self, other)

    def __mul__(self, other: Formula | int) -> Formula:
        if other in (1, Formula(1)):
            return self
        if isinstance(other, Formula) and other.head == "*":
            return self * other.arguments[0] * other.arguments[1]
        return apply("*", self, other)


def apply(operation: str, *arguments: Formula | int) -> Formula:
    return Formula(operation, tuple(Formula(each) if isinstance(each, int) else each for each in arguments))


def named(name: str, definition: Formula) -> Formula:
    return Formula(name, (definition,))


def choice(condition: Formula, then: Formula, otherwise: Formula) -> Formula:
    """`then if condition else otherwise`, with cases that give the same result joined."""
    if isinstance(condition.head, int) or then == otherwise:
        return then if condition.head else otherwise
    if otherwise.head == "if" and otherwise.arguments[1] == then:
        return choice(apply("or", condition, otherwise.arguments[0]), then, otherwise.arguments[2])
    if then.head == "if" and then.arguments[2] == otherwise:
        return choice(apply("and", condition, then.arguments[0]), then.arguments[1], otherwise)
    return apply("if", condition, then, otherwise)
