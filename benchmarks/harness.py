"""What every benchmark shares."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Options:
    quick: bool
    """Small samples, to check that a benchmark runs."""
    seed: int
    shared: Path | None
    """The folder of reference inputs, where there is one."""
    peers: dict[str, Path]
    """Other people's programs, from `--peer NAME=PATH`."""


@dataclass(frozen=True)
class Figure:
    name: str
    value: str
    baseline: str = ""
    """The peer or baseline, measured in the same run."""
    goal: str = ""
    met: bool | None = None


class Unavailable(Exception):
    """A benchmark lacks something that it needs. The message says what."""


def median_seconds(work: Callable[[], object], runs: int = 5) -> float:
    """Wall time, after one run to warm caches."""
    work()
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
