"""Checks of the open generator that tests and benchmarks share."""

from rkdiff.compare.expectation import expectation_of
from rkdiff.compare.trial import RIGHT, Executor
from rkdiff.decode.family import register_state
from rkdiff.emit.generate import generate
from rkdiff.workload.shape import Shape


def fields_of(name, *fields):
    """For each field, its stored value in every task of the open stream."""
    state = register_state(generate(Shape.parse(name), with_data=False))
    columns = [state.field(field).tolist() for field in fields]
    return columns if len(fields) > 1 else columns[0]


def same_weights(ours, theirs):
    vendor = {buffer.name: buffer.data for buffer in theirs.buffers}
    return all(buffer.data == vendor.get(buffer.name) for buffer in ours.buffers if buffer.role == "weights")


def faults_of(trace, expectation=None):
    """Lint's errors, and what is wrong with the result on the software NPU."""
    outcome = Executor().run(trace, expectation or expectation_of(trace))
    wrong = "" if outcome.status == RIGHT else f"{outcome.status}: {outcome.summary}"
    return [finding.message for finding in outcome.findings if finding.is_error], wrong
