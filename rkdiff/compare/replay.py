"""Runs a recording on its own data, and holds it to the results that were recorded with it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rkdiff.compare.trial import Executor, Outcome
from rkdiff.decode.view import TraceView
from rkdiff.execute.device import BOARD, ExecutionError, UnsupportedModeError
from rkdiff.execute.session import Session
from rkdiff.hardware.chip import chip_named
from rkdiff.numerics.numbers import Numbers, check_numbers
from rkdiff.trace import Trace

_FEWEST_BYTES = 32


def constant_output(trace: Trace) -> str:
    """A sentence if the last output that was recorded is one byte over and over; else empty. For any chip."""
    outputs = {buffer.name for buffer in trace.buffers if buffer.role == "output"}
    data = b"".join(patch.data for job in trace.jobs[-1:] for patch in job.results if patch.buffer in outputs)
    if len(data) < _FEWEST_BYTES or data.strip(data[:1]):
        return ""
    return f"The recorded output is constant: every byte is {data[0]:#04x}."


def holds_data(trace: Trace) -> bool:
    content = any(buffer.data for buffer in trace.buffers) or any(job.writes for job in trace.jobs)
    return chip_named(trace.origin.chip).modelled and trace.loaded and bool(trace.tasks) and content


def replay(trace: Trace, executor: Executor) -> Outcome:
    outcome = executor.admit(trace)
    if outcome.refused:
        return outcome
    pieces: list[tuple[bytes, bytes]] = []
    dtype = TraceView(trace).dtype("DPU_DATA_FORMAT.OUT_PRECISION", -1).numpy
    try:
        with Session(trace, executor.device) as session:
            for number, job in enumerate(trace.jobs):
                session.run_job(number)
                for patch in job.results:
                    skipped = -patch.offset % dtype.itemsize
                    seen = session.read_bytes(patch.buffer, patch.offset, len(patch.data))[skipped:]
                    size = len(seen) - len(seen) % dtype.itemsize
                    pieces.append((seen[:size], patch.data[skipped : skipped + size]))
    except UnsupportedModeError as lack:
        return replace(outcome, remark=str(lack))
    except ExecutionError as error:
        return replace(outcome, error=error)
    ran = replace(outcome, outputs={}, remark="It ran on its own data, for which there is no reference.")
    # One of the two results must be a board's: the software NPU agreeing with itself would say nothing.
    if not pieces or not trace.origin.device or BOARD not in (trace.origin.device, executor.name):
        return ran
    seen_values, recorded = (
        np.frombuffer(b"".join(side), dtype).astype(np.float32) for side in zip(*pieces, strict=True)
    )
    numbers = check_numbers(seen_values, recorded, 1 if dtype.kind == "i" else None, slack=2)
    return replace(
        ran, numbers=_unnamed(numbers), reference=f"the results recorded on the {trace.origin.device}", remark=""
    )


def _unnamed(numbers: Numbers) -> Numbers:
    """Raw memory has no channels or rows to name."""
    return (
        numbers
        if numbers.correct
        else replace(numbers, pattern=f"{numbers.wrong:,} of {numbers.total:,} values differ")
    )
