"""Rockchip's runtime library: which copy is really in use, and whether it fits."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rkdiff.capture.live.runtime import LIBRARY, Runtime, find_runtime, read_runtime, runtime_copies, runtime_in_process
from rkdiff.diagnose.doctor.board import InstalledDriver
from rkdiff.diagnose.doctor.machine import Machine
from rkdiff.diagnose.doctor.model import RKNN, Needs
from rkdiff.diagnose.doctor.parts import NONE, Component
from rkdiff.diagnose.versions import runtime_misfit
from rkdiff.errors import RkdiffError

_INSTALL = f"Copy {LIBRARY} from rknpu2/runtime in the rknn-toolkit2 repository to /usr/lib."


def runtime_of_process(pid: int) -> Runtime:
    if runtime := runtime_in_process(pid):
        return runtime
    raise RkdiffError(
        f"process {pid}: it is not running, is another user's, has not loaded {LIBRARY}, or holds a copy that has "
        "since been replaced"
    )


def runtime_of_program(program: str) -> Runtime:
    """The copy that the loader gives a program, which may name a folder of its own."""
    path = program if os.path.isfile(program) else shutil.which(program)
    if path is None:
        raise RkdiffError(f"{program}: there is no such program")
    listing = subprocess.run(["ldd", os.path.abspath(path)], capture_output=True, stdin=subprocess.DEVNULL).stdout
    found = re.search(r"^\s*librknn(?:rt|_api)\S* => (?:(/.*) \(0x|not found)", os.fsdecode(listing), re.MULTILINE)
    if found is None:
        raise RkdiffError(f"{program}: it is not linked to {LIBRARY}; for one that loads it later, use --pid")
    if found[1] is None:
        raise RkdiffError(f"{program}: the loader finds no {LIBRARY} for it. {_INSTALL}")
    return read_runtime(Path(os.path.normpath(found[1])))


def runtime_parts(
    machine: Machine, driver: InstalledDriver | None, needs: Needs | None, in_use: Runtime | None
) -> Iterator[Component]:
    copies = runtime_copies() if machine.live else list(_copies_below(machine))
    runtime = in_use or (find_runtime() if machine.live else None) or next(iter(copies), None)
    wanted = needs if needs and needs.toolchain == RKNN else None
    vendor_driver = driver is not None and driver.name == "rknpu" and not driver.virtual
    if runtime is None:
        part = Component("runtime", NONE)
        problem = f"There is no {LIBRARY}, which every .rknn model needs."
        yield part.failing("error" if wanted else "warning", problem, _INSTALL) if vendor_driver else part
        return
    yield _judged(runtime, driver, wanted)
    others = [copy for copy in copies if copy.path.resolve() != runtime.path.resolve()]
    if others:
        part = Component("other runtimes", "; ".join(map(_described, others)))
        problem = "Other copies have other versions, and a program may load one of them."
        fix = (
            f"Keep one version. rknn-toolkit-lite2 wants its copy at /usr/lib/{LIBRARY}; "
            "--program or --pid shows which copy a program gets."
        )
        differ = any(copy.version != runtime.version for copy in others)
        yield part.failing("warning", problem, fix) if differ else part.fitting()


def _judged(runtime: Runtime, driver: InstalledDriver | None, needs: Needs | None) -> Component:
    part = Component("runtime", _described(runtime))
    misfit = runtime_misfit(runtime.version, needs.format, needs.compiler) if needs else None
    if misfit:
        return part.failing(misfit.severity, misfit.problem, f"{misfit.fix} The copy in use is {runtime.path}.")
    if driver and driver.name == "rocket":
        fix = "Boot Rockchip's kernel for .rknn models, or use .tflite models with Mesa's Teflon."
        return part.failing("warning", f"{LIBRARY} cannot use the mainline rocket driver.", fix)
    return part.fitting() if runtime.version and (needs or driver) else part


def _copies_below(machine: Machine) -> Iterator[Runtime]:
    for name in machine.libraries(LIBRARY):
        with suppress(RkdiffError):
            yield read_runtime(machine.path(name))._replace(path=Path(name))


def _described(runtime: Runtime) -> str:
    return f"{runtime.banner.partition(': ')[2] or 'unknown version'} at {runtime.path}"
