import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rkdiff.infer.expressions import Formula, apply, choice, named
from tests.support.formulas import value_of

NAMES = "h", "w"
divisors = st.integers(1, 9).map(Formula)
formulas = st.recursive(
    st.sampled_from(NAMES).map(Formula) | st.integers(-9, 9).map(Formula),
    lambda inner: st.one_of(
        st.builds(apply, st.sampled_from(["+", "-", "*", "min", "max"]), inner, inner),
        st.builds(apply, st.sampled_from(["//", "%", "ceil_div", "round_up"]), inner, divisors),
        st.builds(choice, st.builds(apply, st.sampled_from(["==", "<", ">"]), inner, inner), inner, inner),
        st.builds(named, st.just("quantity"), inner),
    ),
    max_leaves=8,
)


@given(formulas, st.integers(1, 40), st.integers(1, 40))
def test_the_printed_formula_gives_the_same_value_in_python(formula, h, w):
    assert value_of(str(formula.expanded()), h=h, w=w) == formula.evaluate({"h": np.array([h]), "w": np.array([w])})[0]


@pytest.mark.parametrize(("bias", "text"), [(0, "3 if h > 1 else 0"), (1, "3")])
def test_cases_that_cannot_occur_are_dropped(bias, text):
    formula = choice(Formula("bias"), Formula(3), choice(apply(">", Formula("h"), 1), Formula(3), Formula(0)))
    assert str(formula) == "3 if bias or h > 1 else 0"
    assert str(formula.replaced({"bias": Formula(bias)})) == text
