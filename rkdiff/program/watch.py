"""Which files a command depends on, and when they are saved."""

from __future__ import annotations

import ast
import os
import re
import shlex
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from rkdiff.errors import RkdiffError

_POLL_SECONDS = 0.1
_MISSING_SECONDS = 2.0
"""How long an editor may take between moving the old file away and putting the new one in its place."""
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/dev", "/proc", "/sys")
_INTERPRETER = re.compile(r"(python|pypy)[\d.]*|pytest|uv|ruby|node|perl")
_BUILD_TOOLS = frozenset({"make", "ninja", "cmake", "meson", "cargo", "just"})
_BUILD_INPUTS = ("*.c", "*.cc", "*.cpp", "*.h", "*.hpp", "*.rs", "*.py", "[Mm]akefile", "*.mk", "CMakeLists.txt")
_MOST_SCRIPT_BYTES = 4 << 20

Stamp = tuple[int, int, int] | None


def watched_files(command: Sequence[str]) -> list[Path]:
    """The user's files that a command names, with what its scripts import, run or include from beside them."""
    found: dict[Path, None] = {}
    waiting = list(_named_by(command, Path.cwd()))
    while waiting:
        path = Path(os.path.abspath(waiting.pop(0)))
        if path not in found and _is_users_file(path):
            found[path] = None
            waiting += _used_by(path)
    return list(found)


def saves(
    command: Sequence[str], extra: Iterable[Path] = (), ready: Callable[[], None] = lambda: None
) -> Iterator[list[Path]]:
    """Yields no files at once, and then the files that changed, each time that some are saved.

    Paths are polled, which also works when an editor renames a new file over the old one, and on network mounts.
    `ready` is called once no further save can be missed.
    """
    extra = [Path(os.path.abspath(path)) for path in extra]
    stamps: dict[Path, Stamp] = {}
    changed: list[Path] = []
    while True:
        # A file stays watched when a half-finished edit hides the import of it.
        stamps = {path: _stamp(path) for path in [*stamps, *watched_files(command), *extra]}
        if not stamps:
            raise RkdiffError(f"there is nothing to watch: `{shlex.join(command)}` names no file of yours")
        sources = {path for path in stamps if _is_source(path)} | set(extra)
        yield changed
        # What the command itself builds or writes must not start it again; a source saved meanwhile must.
        stamps |= {path: _stamp(path) for path in stamps if path not in sources}
        ready()
        changed = _next_change(stamps)


def _next_change(stamps: dict[Path, Stamp]) -> list[Path]:
    """Waits until files differ from their stamps and have stopped changing."""
    before, since = stamps, time.monotonic()
    while True:
        now = {path: _stamp(path) for path in stamps}
        changed = [path for path in stamps if now[path] != stamps[path]]
        if now != before:
            before, since = now, time.monotonic()
        elif changed and (all(now[path] for path in changed) or time.monotonic() - since > _MISSING_SECONDS):
            return changed
        time.sleep(_POLL_SECONDS)


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def _is_users_file(path: Path) -> bool:
    installed = (*_SYSTEM, sys.prefix, sys.base_prefix)
    return os.path.isfile(path) and (
        not any(path.is_relative_to(folder) for folder in installed)
        # People do keep projects in /usr/src, and beside a virtual environment's own folders.
        or (path.is_relative_to(Path.cwd()) and Path.cwd().parent != Path.cwd() and not path.is_symlink())
    )


def _is_source(path: Path) -> bool:
    return any(map(path.match, (*_BUILD_INPUTS, "*.sh"))) or _text(path).startswith("#!")


def _text(path: Path) -> str:
    with suppress(OSError), open(path, "rb") as file:
        if b"\0" not in (content := file.read(_MOST_SCRIPT_BYTES)):
            return content.decode("utf-8-sig", errors="replace")
    return ""


def _named_by(words: Sequence[str], folder: Path) -> Iterator[Path]:
    # A version manager such as pyenv puts a script of its own in an interpreter's place.
    if words and (program := shutil.which(words[0])) and not _INTERPRETER.fullmatch(Path(program).name):
        yield Path(program)
    for previous, word in zip(["", *words], words, strict=False):
        yield from (folder / word, folder / word.partition("=")[2])
        if previous == "-m":
            yield from _modules(f"{word}.__main__", _import_roots(folder))
        elif previous.startswith("-") and previous.endswith("c") and not os.path.isfile(folder / word):
            yield from _imported_by(word, folder)
            yield from _named_by(_shell_words(word), folder)
        if word in _BUILD_TOOLS:
            for pattern in _BUILD_INPUTS:
                yield from (*sorted(folder.glob(pattern)), *sorted(folder.glob(f"src/**/{pattern}")))


def _shell_words(script: str) -> list[str]:
    lexer = shlex.shlex(script, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words: list[str] = []
    with suppress(ValueError):
        words.extend(lexer)
    return words


def _used_by(path: Path) -> list[Path]:
    if not _is_source(path):
        return []
    text = _text(path)
    first_line = text.partition("\n")[0]
    if path.suffix == ".py" or (first_line.startswith("#!") and "python" in first_line):
        return list(_imported_by(text, path.parent))
    if path.suffix == ".sh" or first_line.startswith("#!"):
        words = _shell_words(text)
        # "$(dirname "$0")/conv.py" and the like.
        return [*_named_by(words, Path.cwd()), *(path.parent / word.rpartition("/")[2] for word in words)]
    includes = (line.split('"') for line in text.splitlines() if line.lstrip("# \t").startswith("include"))
    return [path.parent / parts[1] for parts in includes if len(parts) > 2]


def _imported_by(source: str, folder: Path) -> Iterator[Path]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return
    roots = [folder, *_import_roots(Path.cwd())]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _modules(alias.name, roots)
        elif isinstance(node, ast.ImportFrom):
            folders = [folder.joinpath(*[".."] * (node.level - 1))] if node.level else roots
            for alias in node.names:
                yield from _modules(f"{node.module or ''}.{alias.name}".lstrip("."), folders)


def _import_roots(folder: Path) -> list[Path]:
    return [folder, *map(Path, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))]


def _modules(name: str, roots: Iterable[Path]) -> Iterator[Path]:
    """Every file that importing a dotted name may run."""
    for path in roots:
        for part in name.split("."):
            yield from (path / f"{part}.py", path / part / "__init__.py")
            path = path / part
