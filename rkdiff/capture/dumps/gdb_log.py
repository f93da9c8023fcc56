"""Logs of the community's gdb scripts: `regcmd_qword[3] off=0x4818 value=0x020100000120100c`."""

from __future__ import annotations

import re

from rkdiff.capture.dumps.dump import Dump, LoggedDescriptor, positions_from, words_from
from rkdiff.hardware.schema import Schema

_HEX = r"0x([0-9a-f]{1,16})\b"
_U32 = r"0x0{0,8}([0-9a-f]{1,8})\b"
_WORD = re.compile(rf"regcmd_qword\[\d+\]\s+off={_HEX}\s+value={_HEX}", re.IGNORECASE)
_DESCRIPTOR = re.compile(
    rf"flags={_U32}\s+op_idx=\d+\s+enable_mask={_U32}\s+int_mask={_U32}\s+int_clear={_U32}[^\n]{{0,120}}addr={_HEX}",
    re.IGNORECASE,
)
_ALLOCATION = re.compile(rf"dma addr: {_HEX}, obj addr: \w+, size: (\d{{1,10}}),", re.IGNORECASE)
_VERSIONS = {
    "runtime": re.compile(r"librknnrt version: ([\d.]+)"),
    "driver": re.compile(r"Driver Information, version: ([\d.]+)"),
    "toolkit": re.compile(r"toolkit version: ([\d.]+)"),
}


def recognises(text: str) -> bool:
    return _WORD.search(text) is not None


def parse(text: str, schema: Schema) -> Dump:
    lines = _WORD.findall(text)
    rows = ([int(digits, 16) for digits in row] for row in _DESCRIPTOR.findall(text))
    versions = {name: found[1] for name, pattern in _VERSIONS.items() if (found := pattern.search(text))}
    return Dump(
        "gdb log",
        words_from(int(word, 16) for _, word in lines),
        positions_from(position for position, _ in lines),
        descriptors={
            address: LoggedDescriptor(enable, mask, clear, flags) for flags, enable, mask, clear, address in rows
        },
        allocations={int(address, 16): int(size) for address, size in _ALLOCATION.findall(text)},
        versions=versions,
    )
