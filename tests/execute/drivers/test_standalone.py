import sys
from dataclasses import replace

import numpy as np

from rkdiff.decode.family import register_state
from rkdiff.execute.drivers.standalone import Expander, start_value
from rkdiff.hardware.chip import RK3588
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.hardware.words import START_TARGET, words_of
from rkdiff.sources import open_source
from rkdiff.trace import Job, Task
from rkdiff.virtual.device import VirtualNpu
from tests.support.on_device import CHAINED
from tests.support.virtual_npu import messages, run_on


def in_effect(state, task):
    columns = np.flatnonzero(state.known[task] & state.active[task])
    named = {state.registers[column].name: int(state.values[task, column]) for column in columns}
    return {name: value for name, value in named.items() if not name.startswith("PC_")}


def test_each_expanded_task_alone_has_the_state_that_it_had_in_its_chain():
    trace, expander = open_source(CHAINED), Expander(RK3588)
    chained = register_state(trace)
    links = [schema_of().register(name).offset for name in ("PC_BASE_ADDRESS", "PC_REGISTER_AMOUNTS")]
    grown = 0
    for number, task in enumerate(trace.tasks):
        whole = expander.expand(task.commands, start_value(task.commands, 0))
        alone = register_state(replace(trace, jobs=(Job((Task(whole),)),)))
        assert in_effect(alone, 0) == in_effect(chained, number)
        words = words_of(whole)
        assert not words["value"][np.isin(words["offset"], links)].any()
        assert (len(words) % 2, words["target"][-1]) == (0, START_TARGET)
        grown += len(whole) > len(task.commands) + 8
    assert grown


def test_the_run_command_gives_the_right_result_on_both_drivers(program):
    program("cc")
    for driver in ("rknpu", "rocket"):
        with VirtualNpu([driver]) as npu:
            done = run_on(npu, sys.executable, "-m", "rkdiff", "run", CHAINED, "--cores", "3", "--on-npu")
        assert (done.returncode, npu.submits, messages(npu)) == (0, 1, ""), done.stdout + done.stderr
        assert "virtual NPU" in done.stdout
