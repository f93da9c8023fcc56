from typing import NamedTuple

import numpy as np
import pytest

from rkdiff.capture.submitted import read_job
from rkdiff.hardware.chip import RK3588
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import WORD, target_of, words_of
from rkdiff.kernel.submission import InvalidSubmitError, Submission, TaskSpan
from rkdiff.trace import Relocation

COMMANDS = 0xFFFF_0000


class Region(NamedTuple):
    name: str
    address: int
    size: int
    data: bytes = b""

    def read(self, offset, size):
        return self.data.ljust(self.size, b"\0")[offset : offset + size]


def stream(**values):
    registers = map(schema_of().register, values)
    words = [(register.offset, values[register.name], target_of(schema_of(), register)) for register in registers]
    return np.array(words, WORD).tobytes().ljust(64, b"\0")


def read(tasks, *spans):
    regions = [Region("words", COMMANDS, 4096, b"".join(tasks)), Region("low", 0, 4096), Region("high", 0x8000, 4096)]
    return read_job(Submission("rknpu", spans), regions, RK3588)


def values(task, count):
    return words_of(task.commands)["value"][:count].tolist()


def test_addresses_and_links_become_offsets():
    first = stream(CNA_FEATURE_DATA_ADDR=0x8010, DPU_DST_BASE_ADDR=0x9000, PC_BASE_ADDRESS=COMMANDS + 64)
    found = read([first, stream(PC_BASE_ADDRESS=0)], TaskSpan(COMMANDS, 8), TaskSpan(COMMANDS + 64, 8))
    one, two = found.job.tasks
    assert (values(one, 3), one.relocations) == ([0x10, 0x9000, 64], (Relocation(0, "high"),))
    assert (values(two, 1), two.offset) == ([0], 64)
    assert (found.commands, found.users) == ("words", {"high": {"CNA_FEATURE_DATA_ADDR"}})


@pytest.mark.parametrize(("use", "users"), [(0, set()), (1, {"DPU_RDMA_RDMA_BS_BASE_ADDR"})])
def test_zero_is_an_address_only_in_a_register_that_is_used(use, users):
    config = schema_of().register("DPU_RDMA_RDMA_BRDMA_CFG").pack(BRDMA_DATA_USE=use)
    task = stream(CNA_DCOMP_ADDR0=0, DPU_RDMA_RDMA_BS_BASE_ADDR=0, DPU_RDMA_RDMA_BRDMA_CFG=config)
    assert read([task], TaskSpan(COMMANDS, 8)).users == {"low": {"CNA_DCOMP_ADDR0", *users}}


def test_a_link_stands_in_for_an_empty_descriptor():
    tasks = [stream(PC_BASE_ADDRESS=COMMANDS + 64, PC_REGISTER_AMOUNTS=2), stream(CNA_DCOMP_ADDR0=0x8004)]
    found = read(tasks, TaskSpan(COMMANDS, 8, enable_mask=13), TaskSpan(0x5000, 4, enable_mask=0))
    assert (len(found.job.tasks[1].commands), values(found.job.tasks[1], 1)) == (48, [4])


def test_words_outside_every_buffer_are_refused():
    with pytest.raises(InvalidSubmitError, match="task 0: no buffer holds 513 words at 0xffff0000"):
        read([], TaskSpan(COMMANDS, 513))
