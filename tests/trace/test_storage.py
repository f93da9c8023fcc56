import gzip
from dataclasses import replace

import pytest

from rkdiff.errors import RkdiffError
from rkdiff.trace import Job, Patch, Relocation, Task
from rkdiff.trace.storage import encode_trace, parse_trace
from rkdiff.util import limits
from tests.support.faults import stream

TRACE = stream("c16_h9_w9_oc16_k3_bias")


def test_a_trace_comes_back_whole():
    assert parse_trace(encode_trace(TRACE)) == TRACE


def test_a_large_trace_comes_back_whole():
    large = replace(TRACE, buffers=(*TRACE.buffers, replace(TRACE.buffers[0], name="large", data=b"abc" * 2_000_000)))
    assert parse_trace(encode_trace(large)) == large


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (encode_trace(TRACE)[:-9], "cut short"),
        (encode_trace(TRACE)[:-8] + b"12345678", "damaged"),
        (encode_trace(TRACE).replace(b"trace 1", b"trace 7", 1), "format 7 .*upgrade"),
        (b"rkdiff trace 1\n" + gzip.compress(b"\x81\xa4jobs\x01"), "damaged: Expected `array`"),
        (encode_trace(replace(TRACE, jobs=(Job((Task(bytes(8), (Relocation(8, "input"),)),)),))), "out of range"),
        (encode_trace(replace(TRACE, jobs=(Job((), writes=(Patch("none", 0, b"x"),)),))), "in no buffer"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_named(content, cause):
    with pytest.raises(RkdiffError, match=cause):
        parse_trace(content)


def test_a_bomb_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", limits.MIB)
    with pytest.raises(RkdiffError, match=r"unpacked size .* the limit is 1,048,576"):
        parse_trace(b"rkdiff trace 1\n" + gzip.compress(bytes(8 * limits.MIB)))
