"""A cold sweep against the vendor's compiler building the same shapes and doing nothing else."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from benchmarks.harness import Figure, Options
from rkdiff.capture.vendor import cache
from rkdiff.capture.vendor.environment import DEFAULT_VERSION, python_of
from rkdiff.workload import random_shapes


def measure(options: Options) -> Iterator[Figure]:
    python_of(DEFAULT_VERSION)
    shapes = dict.fromkeys(random_shapes.log_uniform(10 if options.quick else 400, options.seed))
    cores = len(os.sched_getaffinity(0))
    for jobs in dict.fromkeys((cores, 1)):
        with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, XDG_CACHE_HOME=folder):
            Path(folder, "shapes.txt").write_text("\n".join(map(str, shapes)))
            command = [sys.executable, "-m", "rkdiff", "sweep", f"{folder}/shapes.txt", "--json", "-j", str(jobs)]
            start = time.perf_counter()
            subprocess.run(command, stdout=subprocess.DEVNULL)
            seconds = time.perf_counter() - start
            builds = list(Path(folder, "rkdiff", "builds").iterdir())
            own = sum(build.seconds for path in builds if (build := cache.fetch(path.name)))
        yield Figure(
            f"Cold sweep of {len(shapes)} random shapes, {jobs} of {cores} cores",
            f"{seconds:.1f} s, {seconds / own:.2f} times",
            f"the toolkit's own calls for {len(builds)} builds, one after another: {own:.1f} s",
            "at most 1.3 times" if jobs == cores else "",
            seconds <= 1.3 * own if jobs == cores else None,
        )
