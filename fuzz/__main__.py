"""`python -m fuzz NAME FOLDER`: fuzz one harness with atheris, going on past what it finds."""

from __future__ import annotations

import argparse
import hashlib
import os
import resource
import signal
import sys
import time
import traceback
from contextlib import nullcontext, suppress
from importlib import import_module
from pathlib import Path
from random import Random
from typing import NoReturn

from fuzz import HARNESSES

_INPUT_SECONDS = 10
_MEMORY_BYTES = 3 * 1024**3
_LONGEST_INPUT = 256 * 1024


class Hang(BaseException):
    """Not an Exception, so that nothing in rkdiff can swallow it."""


class Campaign:
    """Keeps the corpus in FOLDER/corpus, and one input with its traceback for each finding in FOLDER/findings."""

    def __init__(self, name: str, folder: Path, replaying: bool) -> None:
        from fuzz.commands import CommandRunner

        self.name, self.harness = name, import_module(f"fuzz.{name}")
        self.runner = CommandRunner(folder / ("replay" if replaying else "scratch"), every_command=replaying)
        self.corpus, self.findings = folder / "corpus", folder / "findings"
        self.executions, self.found = 0, set[str]()
        for made in (self.corpus, self.findings, self.runner.folder):
            made.mkdir(parents=True, exist_ok=True)

    def execute(self, content: bytes) -> None:
        from rkdiff.errors import RkdiffError

        self.executions += 1
        try:
            signal.setitimer(signal.ITIMER_PROF, _INPUT_SECONDS)
            with suppress(RkdiffError):
                self.harness.check(content, self.runner)
        except (Exception, Hang) as error:
            signal.setitimer(signal.ITIMER_PROF, 0)
            self._record(content, error)
        signal.setitimer(signal.ITIMER_PROF, 0)

    def _record(self, content: bytes, error: BaseException) -> None:
        frames = traceback.extract_tb(error.__traceback__)
        frame = next((frame for frame in frames[::-1] if "/rkdiff/" in frame.filename), frames[-1])
        finding = f"{type(error).__name__}-{Path(frame.filename).stem}-{frame.lineno}"
        if finding not in self.found:
            self.found.add(finding)
            (self.findings / f"{finding}.input").write_bytes(content)
            (self.findings / f"{finding}.txt").write_text("".join(traceback.format_exception(error)), errors="replace")
            print(f"{finding}: {str(error)[:200]!r}", file=sys.__stdout__, flush=True)

    def fuzz(self, seconds: float) -> None:
        import atheris

        from fuzz.commands import fuzzing

        for seed in self.harness.seeds():
            (self.corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
        start = time.process_time()

        def execute(content: bytes) -> None:
            self.execute(content)
            if time.process_time() - start >= seconds:
                self.finish(start)

        def mutate(content: bytes, longest: int, seed: int) -> bytes:
            random = Random(seed)
            if random.random() < 0.15:
                return bytes(atheris.Mutate(content, min(len(content) + 64, longest)))
            return bytes(self.harness.mutate(content, random)[:longest])

        flags = f"-max_len={_LONGEST_INPUT}", "-len_control=0", "-mutate_depth=2", "-rss_limit_mb=0", "-timeout=86400"
        paths = f"-artifact_prefix={self.findings}/", str(self.corpus)
        atheris.Setup([sys.argv[0], *flags, *paths], execute, custom_mutator=mutate)
        with fuzzing():
            atheris.Fuzz()

    def replay(self) -> None:
        from fuzz.commands import fuzzing

        start = time.process_time()
        with fuzzing():
            for path in sorted(self.findings.glob("*.input")):
                self.execute(path.read_bytes())
        self.finish(start)

    def finish(self, start: float) -> NoReturn:
        figures = f"{time.process_time() - start:.0f} CPU seconds, {self.executions:,} executions"
        print(f"{self.name}: {figures}, {len(self.found)} findings", file=sys.__stdout__, flush=True)
        # libFuzzer stops by wall time or by count only, and takes an exit from within for a crash.
        os._exit(1 if self.found else 0)


def _hang(*_: object) -> None:
    raise Hang(f"more than {_INPUT_SECONDS} CPU seconds")


def main() -> None:
    parser = argparse.ArgumentParser("python -m fuzz", description=__doc__)
    parser.add_argument("name", choices=HARNESSES)
    parser.add_argument("folder", type=Path, help="for the corpus and the findings; a later run goes on from it")
    parser.add_argument("--seconds", type=float, default=600, help="of CPU time")
    parser.add_argument("--replay", action="store_true", help="only run the findings again; needs no atheris")
    options = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    signal.signal(signal.SIGPROF, _hang)
    resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    with nullcontext() if options.replay else import_module("atheris").instrument_imports(include=["rkdiff"]):
        campaign = Campaign(options.name, options.folder, options.replay)
        if options.replay:
            campaign.replay()
        campaign.fuzz(options.seconds)


if __name__ == "__main__":
    main()
