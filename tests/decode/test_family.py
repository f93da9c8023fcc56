import pytest

from rkdiff.decode.family import family_of, register_state
from rkdiff.errors import RkdiffError
from rkdiff.hardware.chip import CHIPS, chip_named
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.trace import Origin, Trace


@pytest.mark.parametrize("chip", CHIPS)
def test_no_two_registers_or_fields_of_a_chip_overlap(chip):
    registers = schema_of(chip).registers
    assert len({(register.block, register.offset) for register in registers}) == len(registers)
    assert len({register.name for register in registers}) == len(registers)
    for register in registers:
        assert sum(field.mask for field in register.fields) == register.described_mask, register.name


@pytest.mark.parametrize("chip", CHIPS)
def test_every_family_takes_a_trace_without_tasks(chip):
    trace = Trace(Origin(chip), ())
    assert family_of(chip).regions(trace, register_state(trace)).outputs == ()
    assert list(family_of(chip).commands(trace, schema_of(chip))) == []


def test_one_schema_gives_each_chip_its_own_commands():
    names = [schema_of(chip).at(0x4092) for chip in ("ethos-u55", "ethos-u65", "ethos-u85")]
    assert [register and register.name for register in names] == [None, "NPU_SET_SCALE1_BASE", "NPU_SET_WEIGHT2_BASE"]


@pytest.mark.parametrize(("chip", "cause"), [("neutron", "microcode is undocumented"), ("rk9999", "rk3568")])
def test_a_chip_without_a_decoder_is_refused(chip, cause):
    with pytest.raises(RkdiffError, match=cause):
        chip_named(chip)
