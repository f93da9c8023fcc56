"""What a submit to the virtual NPU costs beyond executing it."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Iterator

from benchmarks.harness import Figure, Options
from rkdiff.virtual.device import VirtualNpu

_TIMED = """
import sys
from benchmarks.harness import median_seconds
from rkdiff.emit.generate import generate
from rkdiff.execute.drivers import open_board
from rkdiff.execute.session import Session
from rkdiff.workload.shape import Shape
trace = generate(Shape.parse("b1_c16_h8_w8_oc16_k3"))
for device in (open_board(), None):
    with Session(trace, device) as session:
        print(median_seconds(session.run, int(sys.argv[1])))
"""


def measure(options: Options) -> Iterator[Figure]:
    for driver in ("rknpu", "rocket"):
        with VirtualNpu([driver]) as npu:
            command = [sys.executable, "-c", _TIMED, "5" if options.quick else "500"]
            printed = subprocess.check_output(command, env={**os.environ, **npu.environment()})
        through_driver, direct = (float(seconds) * 1000 for seconds in printed.split())
        yield Figure(
            f"One small job through the {driver} back end and the virtual NPU",
            f"{through_driver:.2f} ms",
            f"{direct:.2f} ms straight on the software NPU",
        )
