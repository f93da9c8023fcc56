"""Views of a machine's checkup, and of two side by side."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from rkdiff.diagnose.doctor.parts import NONE, Checkup, ComponentPair
from rkdiff.report.html import write_page
from rkdiff.report.sheet import Block, Grid, Paragraph


def checkup_sheet(checkup: Checkup) -> Iterator[Block]:
    rows = [(part.name, part.value, "" if part.status == "info" else part.status) for part in checkup.parts]
    yield Grid("", ("part", "found", "fit"), rows)
    yield from _problems(checkup)
    misfits = [part.name for part in checkup.parts if part.status == "error"]
    verdict = f"does not fit: {', '.join(misfits)}" if misfits else "everything that could be checked fits"
    if not misfits and any(part.status == "warning" for part in checkup.parts):
        verdict = "nothing is certain to fail, but see the warnings"
    if not misfits and any((part.name, part.value) == ("driver", NONE) for part in checkup.parts):
        verdict = "this machine has no NPU; rkdiff runs streams on its software NPU"
    yield Paragraph(verdict, "Verdict:")


def pairs_sheet(pairs: Sequence[ComponentPair], names: Sequence[str], sides: Sequence[Checkup]) -> Iterator[Block]:
    rows = [(pair.name, pair.a or "-", pair.b or "-", "differs" if pair.a != pair.b else "") for pair in pairs]
    yield Paragraph(names[0], "A:")
    yield Paragraph(names[1], "B:")
    yield Grid("", ("part", "A", "B", ""), rows)
    for letter, side in zip("AB", sides, strict=True):
        yield from _problems(side, f"{letter}, ")
    differing = [pair.name for pair in pairs if pair.a != pair.b]
    yield Paragraph(f"the machines differ in {', '.join(differing)}" if differing else "no part differs", "Verdict:")


def write_checkup(path: Path, blocks: Sequence[Block], good: bool) -> None:
    """The sheet ends with its verdict."""
    *body, verdict = blocks
    write_page(path, "checkup.html", blocks=body, verdict=verdict, good=good)


def _problems(checkup: Checkup, side: str = "") -> Iterator[Paragraph]:
    for status in ("error", "warning"):
        for part in checkup.parts:
            if part.status == status:
                yield Paragraph(f"{side}{part.name}: {part.problem} {part.fix}", f"{status}:")
