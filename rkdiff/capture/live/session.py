"""One run of a program under gdb, from its start to its trace."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from rkdiff.capture.live.assemble import trace_of
from rkdiff.capture.live.calls import Calls, DeviceMemory
from rkdiff.capture.live.children import Streams, received_signals
from rkdiff.capture.live.follow import Follower
from rkdiff.capture.live.invocation import ProgramInvocation
from rkdiff.capture.live.launch import Launched, launched
from rkdiff.capture.live.recording import Recording
from rkdiff.hardware.chip import Chip
from rkdiff.trace import Failure, Origin, Trace

INTERRUPTED = "interrupted"
TIMEOUT = "timeout"
OUTPUTS_HOOK = "rknn_outputs_get"
FALLBACK_HOOK = "rknn_destroy"
_CHECKPOINT_SECONDS = 1.0
_CHECKPOINT_SHARE = 0.05
"""Of the running time, the most that goes to checkpoints."""


@dataclass(frozen=True)
class CaptureSession:
    program: ProgramInvocation
    chip: Chip
    """Its schema says which registers hold addresses."""
    streams: Streams = field(default_factory=Streams)
    variables: Mapping[str, str] = field(default_factory=dict)
    """Added to the program's environment."""
    hooks: Sequence[str] = ()
    """Functions by which results are complete, in place of rknn_outputs_get."""
    timeout: float | None = None
    device_memory: DeviceMemory | None = None
    ioctl: str = "ioctl"
    """The function that the driver's calls pass through."""
    model: Trace | None = None
    """The compiled model that the program runs, if that is known."""
    starter: Callable[[Callable[[], Launched]], Launched] = lambda start: start()
    """Calls the function that starts gdb and the program."""


def record(
    session: CaptureSession, origin: Callable[[Calls], Origin], checkpoint: Callable[[Trace], None] | None
) -> Trace:
    """`checkpoint` gets the trace so far now and then, for the case that rkdiff is killed outright."""
    recording = Recording(session.chip)
    calls = Calls(recording, session.device_memory)

    def trace(failure: Failure | None) -> Trace:
        return replace(trace_of(recording, origin(calls), session.model), failure=failure)

    with received_signals() as interrupted, ExitStack() as stack:
        launch = launched(session.program, session.streams, session.variables)
        running = session.starter(lambda: stack.enter_context(launch))
        follower = Follower(running, calls, session.ioctl, (*(session.hooks or [OUTPUTS_HOOK]), FALLBACK_HOOK))
        started = time.monotonic()
        saved_revision, next_save = 0, started + _CHECKPOINT_SECONDS

        def check() -> str | None:
            nonlocal saved_revision, next_save
            now = time.monotonic()
            if checkpoint and recording.jobs and recording.revision != saved_revision and now > next_save:
                checkpoint(trace(Failure("capture killed")))
                pause = max(_CHECKPOINT_SECONDS, (time.monotonic() - now) / _CHECKPOINT_SHARE)
                saved_revision, next_save = recording.revision, now + pause
            if interrupted:
                return INTERRUPTED
            if recording.is_full:
                return "the trace reached its size limit"
            return TIMEOUT if session.timeout is not None and now - started > session.timeout else None

        failure = follower.run(check)
        calls.close()
        for symbol in session.hooks:
            if symbol not in follower.reached:
                recording.notes[f"The program never called {symbol}."] += 1
        return trace(failure)
