import pytest

from rkdiff.decode.family import register_state
from rkdiff.emit.generate import generate
from rkdiff.emit.reasons import reasons
from rkdiff.errors import RkdiffError
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.workload.shape import Shape


@pytest.mark.parametrize("cores", [1, 3])
@pytest.mark.parametrize(
    "name",
    ["c3_h100_w224_oc8_k3", "c410_h5_w9_oc70_k5", "c488_h7_w7_oc40_k5_p2_bias_int8", "c3_h11_w10_oc3_k3_g3_relu_int8"],
)
def test_every_field_in_effect_has_its_value_and_a_reason(name, cores):
    shape = Shape.parse(name)
    state = register_state(generate(shape, cores=cores, with_data=False))
    checked = 0
    for field in schema_of().fields.values():
        if field.register.startswith("PC_"):
            continue
        given, values = reasons(shape, field.full_name, cores), state.field(field)
        in_effect = state.in_effect(field.register)
        assert {r.task: r.value for r in given} == {task: values[task] for task in in_effect.nonzero()[0]}
        assert all(reason.text and not (reason.value and "left at zero" in reason.text) for reason in given)
        checked += len(given)
    assert checked > 250


def test_a_reason_has_the_numbers_of_its_rule():
    first, _, last = reasons(Shape.parse("c128_h56_w56_oc128_k1"), "CNA_DATA_SIZE0.DATAIN_HEIGHT")
    assert (first.task, first.value, last.task, last.value) == (0, 25, 2, 6)
    assert "11 banks hold 25 rows of 14,336 bytes" in first.text


def test_links_are_explained():
    given = reasons(Shape.parse("c128_h56_w56_oc128_k1"), "PC_REGISTER_AMOUNTS.PC_DATA_AMOUNT")
    assert [reason.value for reason in given][::2] == [55, 0]


def test_a_block_that_no_task_starts_has_no_reasons():
    assert reasons(Shape.parse("c8_h5_w5_oc8_k1"), "DPU_RDMA_RDMA_BRDMA_CFG.BRDMA_DATA_USE") == []


def test_an_unknown_field_is_refused():
    with pytest.raises(RkdiffError, match="no field"):
        reasons(Shape.parse("c8_h5_w5_oc8_k1"), "CNA_CBUF_CON0.NOTHING")
