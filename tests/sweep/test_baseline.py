import pytest

from rkdiff.sweep.baseline import BaselineRow, parse_baseline

SHAPE = "b1_c8_h5_w6_oc16_wic8_k1x1_g1"


@pytest.mark.parametrize(
    "text",
    [
        f"shape,status,fields,result_b,lint_errors\n{SHAPE},different,A.B,right,0",
        f"Monday\nShape;Status;Fields;Result B;Lint errors\n{SHAPE};Different;A.B;Right;0,0\n;;\nTotal;;;;0",
        f'// Monday\n{{"rows": [{{"shape": "{SHAPE}", "status": "different", "fields": ["A.B"], "result_b": "right",'
        ' "lint_errors": 0.0}]}',
    ],
)
def test_a_baseline_that_went_through_other_programs_keeps_what_it_says(text):
    assert parse_baseline(text.encode()) == {SHAPE: BaselineRow("different", frozenset({"A.B"}), "right", True)}


@pytest.mark.parametrize("count", ["", "2", "10", "0.5"])
def test_only_a_count_of_zero_says_that_lint_was_clean(count):
    assert not parse_baseline(f"shape,status,fields,lint_errors\n{SHAPE},identical,,{count}".encode())[SHAPE].lint_clean
