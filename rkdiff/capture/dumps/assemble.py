"""From a dump's words to a Trace."""

from __future__ import annotations

from rkdiff.capture.dumps.buffers import with_buffers
from rkdiff.capture.dumps.chains import jobs_of
from rkdiff.capture.dumps.dump import Dump
from rkdiff.capture.dumps.tasks import find_tasks
from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import chip_named
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import START_TARGET
from rkdiff.trace import Origin, Trace
from rkdiff.util.phrases import counted


def assemble(dump: Dump, chip: str) -> Trace:
    schema = schema_of(chip)
    found, strays = find_tasks(dump, schema)
    if not found:
        raise RkdiffError(
            f"it holds no register stream: no task is among the {counted(len(dump.words), 'word')} of this "
            f"{dump.format}. They may be other memory, such as weights; the commands lie at a task's regcmd_addr"
        )
    notes = list(dump.notes)
    if strays:
        notes.append(f"Left out, as part of no task: {counted(strays, 'word')}.")
    if dump.omits_zeros:
        notes.append("The dump leaves out words that write a zero.")
    if len(found) > 1 and not (dump.words["target"] == START_TARGET).any():
        notes.append("No task has a start word: the dump seems to leave out the closing words.")
    elif found[-1].words["target"][-1] != START_TARGET:
        notes.append("The last task has no start word; the dump may be cut short.")
    toolkit, runtime, driver = (dump.versions.get(name, "") for name in ("toolkit", "runtime", "driver"))
    origin = Origin(chip, "dump", toolkit=toolkit, runtime=runtime, driver=driver, details={"format": dump.format})
    jobs = tuple(jobs_of(found, dump, chip_named(chip), schema))
    return with_buffers(
        Trace(origin, jobs, loaded=True, omits_zeros=dump.omits_zeros, notes=tuple(notes)), dump.allocations
    )
