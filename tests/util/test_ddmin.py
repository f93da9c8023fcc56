from hypothesis import given
from hypothesis import strategies as st

from rkdiff.util.ddmin import smallest_failing


def counting(fails):
    asked = []

    def check(part):
        asked.append(part)
        return fails(set(part))

    return check, asked


@given(st.sets(st.integers(0, 39), min_size=1, max_size=4))
def test_finds_exactly_the_nodes_that_fail_together(culprits):
    check, asked = counting(lambda part: culprits <= part)
    assert smallest_failing(40, check) == tuple(sorted(culprits))
    assert len(asked) == len(set(asked))
    assert () not in asked


@given(st.lists(st.sets(st.integers(0, 11), min_size=1), min_size=1, max_size=3))
def test_with_several_causes_no_node_of_the_result_can_go(causes):
    def fails(part):
        return any(cause <= set(part) for cause in causes)

    found = smallest_failing(12, fails)
    assert fails(found)
    assert not any(fails(set(found) - {node}) for node in found)


def test_one_culprit_among_a_thousand_takes_two_bisections():
    check, asked = counting(lambda part: 617 in part)
    assert smallest_failing(1000, check) == (617,)
    assert len(asked) <= 20


def test_a_right_suspect_ends_the_search_and_a_wrong_one_does_no_harm():
    check, asked = counting(lambda part: 7 in part)
    assert smallest_failing(20, check, [[3], [7]]) == (7,)
    assert asked == [(3,), (7,)]
    assert smallest_failing(20, check, [[3]]) == (7,)
