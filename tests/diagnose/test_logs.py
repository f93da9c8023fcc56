from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rkdiff.decode.edit import Edit, with_edits
from rkdiff.decode.overflows import find_overflows
from rkdiff.diagnose.logs import explain_log
from rkdiff.diagnose.logs.reading import MOST_CAUSES_A_RULE
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.report.causes import print_causes
from rkdiff.sources import SourceOptions, open_source
from rkdiff.util.text import clean_text
from tests.support.logs import MESSAGES, overflow, submit


@pytest.fixture
def explain(shared):
    return lambda name: explain_log((shared / "logs" / name).read_text())


@pytest.fixture
def model(shared):
    return open_source(str(shared / "models/multiple_input_rk3588.rknn"), SourceOptions(all_schedules=True))


def test_overflows_are_folded_by_field_with_the_minus_one_undone(explain):
    found = [(c.field, c.count, c.facts["wanted"], c.facts["limit"]) for c in explain("field-overflow.log").causes]
    assert found == [("CNA_CONV_CON3.CONV_X_STRIDE", 1, 50, 7), ("DPU_RDMA_RDMA_DATA_CUBE_WIDTH.WIDTH", 2, 8400, 8192)]


def test_different_values_of_one_field_are_one_overflow():
    (found,) = find_overflows([overflow(0x1014, 3, 7, 9), overflow(0x1014, 3, 7, 50).upper()])
    assert (found.name, found.values, found.count, found.kept) == ("CNA_CONV_CON3.CONV_Y_STRIDE", (9, 50), 2, 2)


@pytest.mark.parametrize(
    "line", [overflow(0x1014, 0, 7, 50, "f9"), overflow(0x1014, 0, 0xFF, 300), overflow(2, 0, 1, 2)]
)
def test_a_field_that_is_not_established_gets_no_name(line):
    (cause,) = explain_log(line).causes
    assert cause.field is None
    assert cause.message.startswith("register 0x")


def test_a_failed_submit_says_how_far_it_got(explain):
    (cause,) = explain("submit-failed.log").causes
    assert cause.message.startswith("6 of 18 tasks finished")
    assert cause.task == 334
    assert not any("Suspect the driver" in advice for advice in cause.advice)


def test_with_no_task_finished_the_driver_or_core_comes_first():
    (cause,) = explain_log(submit(0, 22, 0)).causes
    assert cause.advice[0].startswith("Suspect the driver or the core before the op")


def test_with_all_tasks_finished_none_is_blamed(model):
    (cause,) = explain_log(submit(0, 2, 2), model).causes
    assert cause.task is None
    assert "interrupt" in cause.advice[0]


def test_the_model_gives_the_stalled_task_and_its_lint(model):
    (healthy,) = explain_log(submit(0, 2, 1), model).causes
    assert (healthy.task, healthy.facts["stalled_op"]) == (1, "Conv:Conv_0")
    assert not any("CNA_CBUF_CON0" in finding["field"] for finding in healthy.facts["lint"])
    broken = with_edits(model.schedule(1), [Edit(1, schema_of().field("CNA_CBUF_CON0.DATA_BANK"), 15)])
    (cause,) = explain_log(submit(0, 2, 1), broken).causes
    assert any("CNA_CBUF_CON0" in finding["field"] for finding in cause.facts["lint"])
    assert any(advice.startswith("Lint") and "task 1" in advice for advice in cause.advice)


def test_a_task_past_the_first_schedule_is_in_the_next(model):
    (cause,) = explain_log(submit(2, 3, 1), model).causes
    assert (cause.facts["cores"], cause.task) == (2, 1)


def test_another_models_log_is_noticed(model):
    (cause,) = explain_log(submit(328, 18, 6, 41, "OutputOperator:scores"), model).causes
    assert "another model" in cause.advice[0]
    assert cause.advice[1] == "This model has no task 334."


def test_other_chips_are_not_called_free_of_lint(model):
    other = replace(model, origin=replace(model.origin, chip="rv1126b"))
    (cause,) = explain_log(submit(0, 2, 1), other).causes
    assert cause.advice == ("Task 1 belongs to op 3, Conv:Conv_0.",)


def test_an_old_runtime(explain):
    report = explain("old-runtime.log")
    (cause,) = report.causes
    assert (report.versions, report.unexplained) == ({"runtime": "1.4.0", "driver": "0.9.8"}, ())
    assert cause.message == "Runtime 1.4.0 is too old for model format 6."
    assert "Replace librknnrt.so" in cause.advice[0]
    assert "not the Python package" in cause.advice[0]


def test_a_neutron_fault_points_at_the_machine_before_the_model(explain):
    causes = {cause.kind: cause for cause in explain("neutron-fault.log").causes}
    assert list(causes) == ["neutron-job", "neutron-fault", "crash", "delegation"]
    assert causes["delegation"].message.startswith("Delegation worked: NeutronDelegate took 62 of 65")
    assert "first job failed" in causes["neutron-job"].message
    assert causes["neutron-fault"].facts["code"] == "442"
    assert "compare kernel, firmware, delegate and silicon revision" in causes["neutron-job"].advice[0]


@pytest.mark.parametrize("row", MESSAGES.strip().split("\n"))
def test_each_known_message_has_one_cause(row):
    expected, _, message = row.replace("\\n", "\n").partition("|")
    kind, severity, detail = expected.split()
    report = explain_log(f"starting\n{message}\n{message}\n")
    (cause,) = report.causes
    assert (cause.kind, cause.severity, cause.count, cause.line) == (kind, severity, 2, 2)
    assert detail in cause.message
    assert (report.has_errors, report.unexplained) == (severity == "error", ())


def test_other_devices_and_unknown_errors_get_no_cause():
    report = explain_log("rk_iommu ff930300.iommu: Page fault at 0x1000 of type read\nE RKNN: [01:02:03.456] odd {0}\n")
    assert (report.causes, report.unexplained) == ((), ("odd {0}",))


def test_endless_different_messages_are_counted_not_listed():
    causes = explain_log("\n".join(submit(first, 9, 1) for first in range(500))).causes
    assert (len(causes), sum(cause.count for cause in causes)) == (MOST_CAUSES_A_RULE + 1, 500)


@pytest.mark.parametrize("name", ["field-overflow", "neutron-fault", "old-runtime", "submit-failed", "teflon-verbose"])
def test_a_pasted_log_reads_like_a_clean_one(shared, name):
    text = (shared / f"logs/{name}.log").read_text()
    pasted = "".join(f"> 2025-01-02T03:04:05Z \x1b[31m{line}\x1b[0m  \r\n" for line in text.splitlines())
    assert explain_log(clean_text(pasted.encode("utf-16"))) == explain_log(text)


@given(st.sampled_from(MESSAGES.strip().split("\n")), st.integers(0, 200), st.text(max_size=8))
def test_a_damaged_message_is_explained_or_passed_over(row, position, noise):
    report = explain_log(row[:position] + noise + row[position:])
    assert all(cause.count >= 1 and cause.message for cause in report.causes)


def test_the_view_fits_the_terminal_and_keeps_text_as_text(capsys):
    print_causes(explain_log(submit(0, 9, 1, name="[bold]\x1b[2J{x}" + "y" * 200)))
    out = capsys.readouterr().out
    assert "[bold]\\x1b[2J{x}" in out.replace("\n  ", "")
    assert max(map(len, out.splitlines())) <= 80
