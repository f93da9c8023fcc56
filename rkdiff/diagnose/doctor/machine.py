"""A machine's files, below a root that need not be this machine's."""

from __future__ import annotations

import glob
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rkdiff.errors import RkdiffError
from rkdiff.util import limits
from rkdiff.util.files import read_bytes

_LIBRARY_FOLDERS = (
    "/lib/aarch64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/lib", "/usr/lib", "/usr/lib64", "/usr/local/lib",
    "/usr/lib/teflon", "/usr/local/lib/aarch64-linux-gnu",
)  # fmt: skip
_MOST_LINKS = 40


@dataclass(frozen=True)
class Machine:
    """Names are absolute, as on that machine. What is missing or may not be read is empty."""

    root: Path = Path("/")

    @property
    def live(self) -> bool:
        """It is the machine that rkdiff runs on, so its programs, variables and devices can be asked too."""
        return self.root == Path("/")

    def path(self, name: str) -> Path:
        """With links followed as that machine would, so that none leads out of the root."""
        done: list[str] = []
        waiting, links = name.split("/")[::-1], 0
        while waiting:
            step = waiting.pop()
            here = self.root.joinpath(*done, step)
            if step in ("", ".", ".."):
                done = done[:-1] if step == ".." else done
            elif os.path.islink(here) and links < _MOST_LINKS:
                target, links = os.readlink(here), links + 1
                done = [] if target.startswith("/") else done
                waiting += target.split("/")[::-1]
            else:
                done.append(step)
        return self.root.joinpath(*done)

    def exists(self, name: str) -> bool:
        return os.path.exists(self.path(name))

    def content(self, name: str, limit: int = limits.TEXT_BYTES) -> bytes:
        with suppress(RkdiffError):
            if os.path.isfile(path := self.path(name)):
                return read_bytes(path, limit)
        return b""

    def text(self, name: str) -> str:
        """The device tree's lists of strings come as lines."""
        return self.content(name, limits.MIB).decode(errors="replace").replace("\0", "\n").strip()

    def search(self, name: str, pattern: str) -> str:
        """The pattern's first group in a text file."""
        found = re.search(pattern, self.text(name), re.MULTILINE)
        return found[1] if found else ""

    def find(self, folder: str, pattern: str) -> list[str]:
        return sorted(f"{folder}/{name}" for name in glob.glob(pattern, root_dir=self.path(folder)))

    def libraries(self, file_name: str) -> list[str]:
        """Each copy of a shared library once, the one that the loader prefers first."""
        preferred = os.environ.get("LD_LIBRARY_PATH", "").split(":") if self.live else []
        copies: dict[Path, str] = {}
        for folder in (*map(os.path.abspath, filter(None, preferred)), *_LIBRARY_FOLDERS):
            if os.path.isfile(path := self.path(f"{folder}/{file_name}")):
                copies.setdefault(path, f"/{path.relative_to(self.root)}")
        return list(copies.values())
