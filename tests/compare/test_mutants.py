"""A sample of the `mutations` benchmark."""

import pytest

from benchmarks import mutations


def assert_none_is_falsely_judged(mutants):
    mutants = list(mutants)
    changed = [each for each in mutants if each.effect == "changed"]
    assert len(changed) > len(mutants) / 5
    assert [each[:5] for each in changed if each.status in mutations.GREEN] == []
    assert [each[:5] for each in mutants if (each.effect, each.status) == ("none", "wrong")] == []


@pytest.mark.parametrize(("subjects", "count"), [(mutations.single_ops, 90), (mutations.networks, 30)])
def test_no_mutant_that_changes_the_result_is_called_identical_or_right(subjects, count, request):
    if subjects is mutations.networks:
        request.getfixturevalue("vendor")
    subjects = list(subjects())
    assert {status for subject in subjects for status in mutations.unchanged_statuses(subject)} == {"identical"}
    assert_none_is_falsely_judged(mutations.judged_mutants(subjects, count, seed=0))


def test_nor_is_one_of_a_program_that_tiles_on_the_host():
    assert {each.status for each in mutations.judged_tiled_mutants(0, seed=0)} == {"right"}
    assert_none_is_falsely_judged(mutations.judged_tiled_mutants(30, seed=0))
