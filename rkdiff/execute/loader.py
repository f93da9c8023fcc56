"""The load step, which does for a compiled stream what the vendor's runtime does before it submits one."""

from __future__ import annotations

from dataclasses import replace

from rkdiff.execute.packed_inputs import Normalisations, converts_pixels, with_packed_inputs_set
from rkdiff.execute.steps import OUTPUT_OP, NpuStep, run_steps
from rkdiff.hardware.chip import chip_named
from rkdiff.trace import Job, Task, Trace


def loaded_trace(trace: Trace) -> Trace:
    """The stream with the words that are submitted for it. A captured stream is returned as it is.

    Addresses stay offsets, each schedule stays one job, and every task keeps its number.
    """
    if trace.loaded or not chip_named(trace.origin.chip).modelled:
        return trace
    return replace(with_packed_inputs_set(trace), loaded=True)


def submitted_trace(trace: Trace, cores: int | None = None, pixels: Normalisations | None = None) -> Trace:
    """One schedule as a capture of the vendor's runtime shows it: loaded, and cut into jobs with their flags.

    It is for comparing. To run a model, use the trace that this was made from, whose CPU ops are run too.
    `pixels` has the model's normalisation if the program passes uint8 pixels, and is None for any other type.
    """
    if trace.loaded or not chip_named(trace.origin.chip).modelled:
        return trace
    loaded = replace(with_packed_inputs_set(trace.schedule(cores), pixels), loaded=True)
    jobs = []
    for step in run_steps(loaded):
        if isinstance(step, NpuStep):
            tasks = tuple(loaded.jobs[step.job].tasks[position] for position in step.positions)
            jobs.append(Job(tasks, len({task.core for task in tasks}), step.flags))
    return replace(loaded, jobs=tuple(jobs))


def submitted_like(trace: Trace, capture: Trace, normalisations: Normalisations) -> Trace:
    """`submitted_trace` with the choices that a captured program made: the number of cores and the input's type."""
    cores = len({task.core for task in capture.tasks})
    offered = any(job.cores == cores for job in trace.jobs)
    submitted = submitted_trace(trace, cores if offered else None, normalisations if converts_pixels(capture) else None)
    return _with_output_conversions(submitted, trace, capture)


def _with_output_conversions(submitted: Trace, trace: Trace, capture: Trace) -> Trace:
    """An output op offers tasks for each layout that a caller may ask for. Those that the capture ran are added."""
    outputs = {index for index, op in enumerate(trace.ops) if op.type == OUTPUT_OP}
    offered: dict[tuple[int | None, int], Task]
    offered = {(task.op, task.offset): task for task in trace.tasks if task.op in outputs}
    jobs = list(submitted.jobs)
    for number, job in enumerate(capture.jobs):
        if job.tasks and all((task.op, task.offset) in offered for task in job.tasks):
            jobs.insert(number, Job(tuple(offered[task.op, task.offset] for task in job.tasks), job.cores, job.flags))
    return replace(submitted, jobs=tuple(jobs))
