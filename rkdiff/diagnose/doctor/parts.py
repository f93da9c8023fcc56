"""The result of a checkup, as it is saved and compared."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from rkdiff.errors import RkdiffError
from rkdiff.util import limits
from rkdiff.util.downloads import reject_failed_download
from rkdiff.util.files import naming, read_bytes
from rkdiff.util.text import clean_text

Status = Literal["info", "ok", "warning", "error"]
NONE = "none"


@dataclass(frozen=True)
class Component:
    name: str
    value: str
    status: Status = "info"
    """`info` where nothing was checked."""
    problem: str = ""
    fix: str = ""

    def fitting(self) -> Component:
        return replace(self, status="ok")

    def failing(self, status: Status, problem: str, fix: str) -> Component:
        return replace(self, status=status, problem=problem, fix=fix)


@dataclass(frozen=True)
class Checkup:
    parts: tuple[Component, ...]

    @property
    def fits(self) -> bool:
        return not any(part.status == "error" for part in self.parts)

    def as_json(self) -> dict[str, Any]:
        return {"fits": self.fits, **asdict(self)}


class ComponentPair(NamedTuple):
    """One part on two machines. None where a machine's checkup has no such part."""

    name: str
    a: str | None
    b: str | None


def read_checkup(path: Path) -> Checkup:
    """The saved output of `rkdiff doctor --json`."""
    import msgspec

    with naming(path):
        content = read_bytes(path, limits.MIB)
        reject_failed_download(content)
        try:
            return msgspec.json.decode(clean_text(content), type=Checkup)
        except (msgspec.DecodeError, RecursionError) as error:
            raise RkdiffError(f"this is not the output of `rkdiff doctor --json`: {error}") from None


def pair_parts(a: Checkup, b: Checkup) -> list[ComponentPair]:
    first, second = ({part.name: part.value for part in side.parts} for side in (a, b))
    return [ComponentPair(name, first.get(name), second.get(name)) for name in {**first, **second}]
