"""Changes that keep most of an input's structure, so that it gets past the first checks."""

from __future__ import annotations

import re
from random import Random
from typing import Any

import numpy as np

_EDGES = (
    0, 1, 2, 3, 4, 5, 7, 8, 16, 64, 127, 128, 255, 256, 2**15, 2**16 - 1, 2**16, 2**24, 2**31 - 1, 2**31, 2**32 - 1,
)  # fmt: skip
_WIDE_EDGES = (-1, -2, -(2**31), -(2**63), 2**32, 2**40, 2**63 - 1, 2**63, 2**64 - 1)
_ODD_NUMBERS = (
    "", "-1", "1e999", "nan", "1.5", "999999999", "9" * 20, "9" * 5000, "0x", "0x" + "f" * 17, "²", "٣", "08",
)  # fmt: skip
_ODD_TEXTS = (
    "", " ", "\0", "\n", "{0}", "[/b]", "<b>", "\\", "(", "'", '"', "é", "İ", "\x1b[", "null", "[]", "{}", "x" * 300,
)  # fmt: skip
_ODD_FLOATS = (0.0, -1.0, 1e-45, 1e-300, 1e38, 1e300, float("inf"), float("nan"))
_TOKEN = re.compile(r"0x[0-9a-fA-F]+|\d+|[A-Za-z]+|\S")
_LONG_RUN = 60_000


def number_near(old: int, random: Random) -> int:
    return random.choice((
        random.choice(_EDGES), random.choice(_EDGES), old + random.choice((-8, -4, -1, 1, 4, 8)), old * 2, old // 2,
        old ^ 1 << random.randrange(32), random.getrandbits(random.randint(1, 32)),
    ))  # fmt: skip


def in_place(content: bytes, random: Random) -> bytes:
    """Overwrites a few numbers, most of them small ones: counts and offsets rather than weights."""
    if len(content) < 8 or random.random() < 0.03:
        return content[: random.randint(0, len(content))]
    changed = bytearray(content)
    halves = np.frombuffer(content, "<i2", len(content) // 2)
    small = np.flatnonzero((halves != 0) & (halves > -512) & (halves < 4096))
    for _ in range(random.choice((1, 1, 2, 4))):
        size = random.choice((1, 2, 4, 4))
        place = (
            2 * int(random.choice(small)) if len(small) and random.random() < 0.7 else random.randrange(len(content))
        )
        place = min(place, len(content) - size) // size * size
        number = number_near(int.from_bytes(changed[place : place + size], "little"), random)
        changed[place : place + size] = (number % 256**size).to_bytes(size, "little")
    return bytes(changed)


def in_text(content: bytes, random: Random) -> bytes:
    """Changes a token or some lines. Long runs of one piece show patterns that take more than linear time."""
    lines = content.decode(errors="surrogateescape").split("\n")
    at, roll = random.randrange(len(lines)), random.random()
    line, tokens = lines[at], list(_TOKEN.finditer(lines[at][:2000]))
    if roll < 0.1 or not tokens:
        lines[at : at + random.choice((1, 1, 8, 200))] = []
    elif roll < 0.2:
        lines.insert(at, random.choice(lines))
    else:
        start, end = random.choice(tokens).span()
        if roll < 0.205:
            piece = line[max(start - random.randint(0, 2), 0) : end + random.randint(0, 4)][: random.randint(1, 12)]
            new = piece * (_LONG_RUN // len(piece))
        else:
            new = _token_for(line[start:end], _TOKEN.findall(random.choice(lines)[:2000]), random)
        lines[at] = line[:start] + new + line[end:]
    return "\n".join(lines).encode(errors="surrogateescape")


def _token_for(old: str, others: list[str], random: Random) -> str:
    roll = random.random()
    if roll < 0.1:
        return random.choice(_ODD_TEXTS)
    if not old[0].isdigit():
        return random.choice(others or [""])
    if roll < 0.3 or len(old) > 20 or not old.isascii():
        return random.choice(_ODD_NUMBERS)
    if not old.startswith("0x"):
        return str(number_near(int(old), random))
    flipped = int(old, 16) ^ random.choice((1, random.choice(_EDGES))) << random.randrange(4 * len(old) - 8)
    return f"{flipped:#0{len(old)}x}"


def in_tree(root: dict[str, Any], random: Random) -> None:
    """Changes one value of decoded MessagePack or JSON, to another of its type."""
    by_kind: dict[tuple[str, ...], list[tuple[Any, Any]]] = {}

    def visit(holder: Any, path: tuple[str, ...]) -> None:
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            kind = (*path, key if isinstance(key, str) else "")
            by_kind.setdefault(kind, []).append((holder, key))
            if isinstance(holder[key], dict | list):
                visit(holder[key], kind)

    visit(root, ())
    if by_kind:
        # By kind first, or the many relocations would get nearly all changes.
        holder, key = random.choice(random.choice(list(by_kind.values())))
        texts = [h[k] for group in by_kind.values() for h, k in group if isinstance(h[k], str)]
        holder[key] = _value_for(holder[key], texts, random)


def _value_for(old: Any, texts: list[str], random: Random) -> Any:
    if random.random() < 0.05:
        return None
    if isinstance(old, bool):
        return not old
    if isinstance(old, int) or old is None:
        return random.choice(_WIDE_EDGES) if random.random() < 0.3 else number_near(old or 0, random) % 2**64
    if isinstance(old, float):
        return random.choice(_ODD_FLOATS)
    if isinstance(old, bytes):
        return in_place(old, random) if random.random() < 0.7 else old[: random.randint(0, len(old))]
    if isinstance(old, str):
        edited = in_text(old.encode(), random).decode(errors="replace")
        return random.choice((random.choice(texts), random.choice(texts), random.choice(_ODD_TEXTS), edited))
    if isinstance(old, dict):
        return {key: value for key, value in old.items() if random.random() < 0.8}
    at = random.randint(0, len(old))
    return random.choice((old[:at], old[:at] + old[at + 1 :], old + old[at:], old[::-1], [*old, 1]))
