"""Some of a capture's submits as a trace of their own."""

from __future__ import annotations

from dataclasses import replace

from rkdiff.errors import RkdiffError
from rkdiff.trace import Trace
from rkdiff.util.phrases import counted, numbered


def only_submits(trace: Trace, chosen: range) -> Trace:
    """The buffers that those submits use start as the earlier submits and the host left them."""
    count = len(trace.jobs)
    if chosen.stop > count:
        raise RkdiffError(f"there is no submit {chosen[-1]}; it has {counted(count, 'submit')}, numbered from 0")
    jobs = trace.jobs[chosen.start : chosen.stop]
    used = {name for job in jobs for task in job.tasks for _, name in task.relocations}
    arenas = {buffer.arena for buffer in trace.buffers if buffer.name in used} - {""}
    others = {name for task in trace.tasks for _, name in task.relocations} - used
    kept = [buffer for buffer in trace.buffers if buffer.name not in others or buffer.arena in arenas]
    names = {buffer.name for buffer in kept}

    contents: dict[str, bytearray] = {}
    for patch in (
        *(patch for job in trace.jobs[: chosen.start] for patch in (*job.writes, *job.results)),
        *jobs[0].writes,
    ):
        if patch.buffer in names:
            if patch.buffer not in contents:
                contents[patch.buffer] = bytearray(trace.buffer(patch.buffer).data or b"")
            content = contents[patch.buffer]
            content += bytes(max(patch.offset - len(content), 0))
            content[patch.offset : patch.offset + len(patch.data)] = patch.data
    buffers = tuple(
        replace(buffer, data=bytes(contents[buffer.name])) if buffer.name in contents else buffer for buffer in kept
    )
    jobs = tuple(
        replace(
            job,
            writes=tuple(patch for patch in job.writes if number and patch.buffer in names),
            results=tuple(patch for patch in job.results if patch.buffer in names),
        )
        for number, job in enumerate(jobs)
    )
    note = (
        f"This is {numbered('submit', chosen)} of {count:,}. Registers that only earlier ones wrote count as not "
        "written."
    )
    tensors = tuple(tensor for tensor in trace.tensors if tensor.buffer in names)
    return replace(
        trace,
        jobs=jobs,
        buffers=buffers,
        tensors=tensors,
        notes=(*trace.notes, note) if len(jobs) < count else trace.notes,
    )
