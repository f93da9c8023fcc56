"""Says of each difference whether it matters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from rkdiff.compare.results import BREAKS, NO_EFFECT, RANKS, RISKY, UNTESTED, Blame, Difference
from rkdiff.compare.side import Side
from rkdiff.compare.streams import Comparison
from rkdiff.compare.trial import Outcome
from rkdiff.execute.device import BOARD
from rkdiff.execute.software import is_modelled
from rkdiff.hardware.schema import Field
from rkdiff.linter import Finding

_UNSEEN = "The software NPU does not model it, so only a board can show its effect."
_FROM_SCALES = "This follows from the int8 scales, and so from the data, of which the program has its own."
_SCALE_FIELDS = (
    "CNA_PAD_CON1.PAD_VALUE",
    "DPU_OUT_CVT_OFFSET.OUT_CVT_OFFSET",
    "DPU_OUT_CVT_SCALE.OUT_CVT_SCALE",
    "DPU_OUT_CVT_SHIFT.OUT_CVT_SHIFT",
)


def ranked(comparison: Comparison, outcomes: Sequence[Outcome], blame: Blame | None) -> list[Difference]:
    """Most serious first."""
    judged = []
    findings = [_by_field(outcome) for outcome in outcomes]
    own_scales = any(buffer.status in ("own_data", "own_layout") for buffer in comparison.buffers) and any(
        tensor.scales for side in (comparison.a, comparison.b) for tensor in side.trace.tensors
    )
    for difference in comparison.differences:
        rank, why, lint = _rank(difference, comparison.a, findings, outcomes, blame)
        if rank == NO_EFFECT and not comparison.same_work:
            rank = UNTESTED
        note = _FROM_SCALES if own_scales and difference.field in _SCALE_FIELDS else difference.note
        judged.append(replace(difference, rank=rank, why=why, note=note, lint=lint))
    return sorted(
        judged,
        key=lambda difference: (RANKS.index(difference.rank), difference.from_tiling, difference.kind != "value"),
    )


def _by_field(outcome: Outcome) -> dict[str, list[Finding]]:
    """And by register, since lint names a register that was not written by its first field."""
    found: dict[str, list[Finding]] = {}
    for finding in (finding for finding in outcome.findings if finding.severity != "note"):
        for name in {finding.field, finding.field.partition(".")[0]}:
            found.setdefault(name, []).append(finding)
    return found


def _own_field(difference: Difference, side: Side) -> Field | None:
    """The same bits in the shipped schema, which lint and blame speak of, whatever the user's schema calls them."""
    bits, register = difference.bits, difference.register
    if bits is None or register is None or side.state is side.own_state:
        return bits
    own = side.own_state.schema.at(register.offset)
    return next((field for field in own.fields if field.mask & bits.mask), bits) if own else bits


def _is_unseen(difference: Difference, field: Field | None, side: Side) -> bool:
    """Whether equal results on the software NPU say nothing about a difference. It ignores most of a descriptor."""
    if not side.chip.modelled:
        return False
    if field:
        return not is_modelled(field)
    return difference.register is None or not all(
        is_modelled(each) for each in difference.register.fields if not each.reserved
    )


def _rank(
    difference: Difference,
    side: Side,
    findings: Sequence[dict[str, list[Finding]]],
    outcomes: Sequence[Outcome],
    blame: Blame | None,
) -> tuple[str, str, str]:
    """The rank, the evidence for it, and the severity if that is a finding of lint."""
    field = _own_field(difference, side)
    name = field.full_name if field else difference.field
    for cause in blame.causes if blame else ():
        if cause.field == name and cause.kind == "field":
            return BREAKS, cause.message, ""
    flagged = [side.get(name, []) for side in findings]
    # Where a tile lies is flagged for the faults of other fields, such as a stride that takes it out of its buffer.
    explained = difference.from_tiling and blame is not None and blame.complete
    if not explained and [finding.rule for finding in flagged[0]] != [finding.rule for finding in flagged[1]]:
        letter, (finding, *_) = max(zip("BA", reversed(flagged), strict=True), key=lambda entry: len(entry[1]))
        # A warning that a register is not written says no more than the difference does.
        says_more = finding.is_error or difference.kind != ("only_a" if letter == "B" else "only_b")
        return RISKY, f"Lint {finding.severity} on {letter}: {finding.message}", finding.severity if says_more else ""
    agree = outcomes[1].matches and (outcomes[0].matches or outcomes[1].is_relative)
    harmless = agree or (blame is not None and blame.complete and name not in blame.untried)
    on_board = all(outcome.device == BOARD for outcome in outcomes)
    if _is_unseen(difference, field, side) and not (on_board and harmless):
        return RISKY, _UNSEEN, ""
    return NO_EFFECT if harmless else UNTESTED, "", ""
