import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rkdiff.capture.live.contents import Snapshot
from rkdiff.capture.live.roles import AllocationPart, parts_of

SIZE = 300 * 1024


@given(st.lists(st.tuples(st.integers(0, SIZE - 1), st.integers(1, 200_000), st.integers(0, 255)), max_size=5))
def test_the_runs_turn_the_old_content_into_the_new(fills):
    snapshot, new, patched = Snapshot([]), np.zeros(SIZE, np.uint8), bytearray(SIZE)
    for start, length, value in fills:
        new[start : start + length] = value
    for offset, data in snapshot.update([(0, new.data[:5000]), (5000, new.data[5000:])]):
        assert any(data[:8]) and any(data[-8:])
        patched[offset : offset + len(data)] = data
    assert patched == new.tobytes() and snapshot.trimmed() == new.tobytes().rstrip(b"\0")
    assert snapshot.update([(0, new.data[:5000]), (5000, new.data[5000:])]) == []


def test_roles_that_lie_apart_become_parts():
    spans = {"commands": (4096, 8192), "weights": (64, 512), "bias": (128, 1024)}
    assert parts_of(spans) == [AllocationPart(0, "weights"), AllocationPart(4096, "commands")]


def test_what_is_written_and_read_is_intermediate():
    assert parts_of({"input": (0, 100), "output": (100, 200)}) == [AllocationPart(0, "intermediate")]
