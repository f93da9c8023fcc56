"""Watches what the vendor's runtime submits for a model, on the virtual NPU."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

from rkdiff import program
from rkdiff.capture.live.invocation import find_invocation
from rkdiff.capture.live.runtime import read_runtime
from rkdiff.capture.rknn import read_rknn
from rkdiff.capture.rknn_attributes import normalisation_of
from rkdiff.execute.loader import submitted_trace
from rkdiff.hardware.chip import chip_named
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import WORD_BYTES, words_of
from rkdiff.util.c_compiler import build_c
from rkdiff.virtual.device import VirtualNpu


def runtime_jobs(library, model, cores):
    """The jobs of one inference. Addresses in them are offsets into the runtime's own allocations."""
    machine, jobs = read_runtime(Path(library)).machine, []
    chip = chip_named(read_rknn(model).origin.chip)
    mask = 2**cores - 1 if chip.cores > 1 else 0
    runner = build_c(Path(program.__file__).with_name("runner.c"), machine, ("-ldl",))
    with (
        tempfile.NamedTemporaryFile(suffix=".rknn") as file,
        VirtualNpu(["rknpu"], before=lambda event: jobs.append(event.submitted.job), keep_going=True, chip=chip) as npu,
    ):
        Path(file.name).write_bytes(model)
        invocation = find_invocation([str(runner), str(library), file.name, str(mask), "0"])
        done = subprocess.run(invocation.arguments(npu.environment(machine)), capture_output=True, timeout=600)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return jobs


def differences(model, cores, jobs, pixels=False):
    """Sentences on how rkdiff's jobs for a model differ from the runtime's, apart from addresses."""
    compiled = read_rknn(model)
    ours = submitted_trace(compiled, cores, normalisation_of(compiled.origin) if pixels else None).jobs
    outlines = [[(job.flags, [task.core for task in job.tasks]) for job in side] for side in (ours, jobs)]
    if outlines[0] != outlines[1]:
        return [f"The jobs are {outlines[0]}, and the runtime's {outlines[1]}."]
    found = []
    pairs = list(zip(*([task for job in side for task in job.tasks] for side in (ours, jobs)), strict=True))
    schema, bases = schema_of(compiled.origin.chip), {}
    link = schema.register("PC_BASE_ADDRESS").offset
    for number, (task, seen) in enumerate(pairs):
        descriptors = [
            (len(side.commands), side.enable_mask, side.interrupt_mask, side.interrupt_clear, side.flags)
            for side in (task, seen)
        ]
        if descriptors[0] != descriptors[1]:
            found.append(f"Task {number} has the descriptor {descriptors[0]}, and the runtime's {descriptors[1]}.")
            continue
        words, theirs = words_of(task.commands), words_of(seen.commands).copy()
        # An address may differ only by where its buffer lies, which has to be the same in every task.
        addresses = [(position // WORD_BYTES, name) for position, name in task.relocations]
        for index, name in [*addresses, *((index, "commands") for index in np.flatnonzero(words["offset"] == link))]:
            moved = int(theirs["value"][index]) - int(words["value"][index])
            if bases.setdefault(name, moved) == moved:
                theirs["value"][index] = words["value"][index]
        for (offset, value, _), (_, other, _) in zip(
            *(side[words != theirs].tolist() for side in (words, theirs)), strict=True
        ):
            found.append(f"Task {number} has {schema.at(offset).name} {value:#x}, and the runtime's {other:#x}.")
    return found
