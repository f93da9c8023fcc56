"""The shipped RK3588 schema."""

import pytest

from rkdiff.hardware.rules_ng import read_schema
from rkdiff.hardware.shipped_schemas import schema_of

SCHEMA = schema_of("rk3588")


@pytest.fixture(scope="module")
def mesa(shared):
    return read_schema(shared / "registers" / "rocket.xml")


def places(schema, blocks):
    return {
        register.name: (register.offset, {field.name: (field.low, field.high) for field in register.fields})
        for register in schema.registers
        if register.block in blocks
    }


def test_names_and_bit_positions_agree_with_mesa(mesa):
    blocks = {register.block for register in SCHEMA.registers}
    assert blocks >= {"PC", "CNA", "CORE", "DPU", "DPU_RDMA", "PPU", "PPU_RDMA"}
    ours = places(SCHEMA, blocks)
    assert (ours.pop("CORE_RESERVED_3030")[0], ours.pop("DPU_RESERVED_40C4")[0]) == (0x3030, 0x40C4)
    assert ours == places(mesa, blocks)
    assert SCHEMA.enums["target"].items() <= mesa.enums["target"].items()


def test_fields_cover_each_bit_once():
    for register in SCHEMA.registers:
        assert register.described_mask == sum(field.mask for field in register.fields) == 0xFFFFFFFF, register.name


def test_everything_has_a_meaning():
    assert [register.name for register in SCHEMA.registers if not register.doc] == []
    assert [name for name, field in SCHEMA.fields.items() if not field.doc and not field.reserved] == []


def test_enum_values_fit_their_fields():
    assert [name for name, field in SCHEMA.fields.items() if max(field.enum, default=0) > field.limit] == []


def test_what_mesa_does_not_say():
    assert SCHEMA.field("DPU_DATA_CUBE_WIDTH.WIDTH").quantity(221) == 222
    assert SCHEMA.field("CNA_DATA_SIZE0.DATAIN_WIDTH").quantity(224) == 224
    assert SCHEMA.field("CNA_DMA_CON2.SURF_STRIDE").quantity(0x0FFFFFFD) == -3
    assert SCHEMA.field("CNA_CONV_CON1.CONV_MODE").enum[3] == "DEPTHWISE"
    relocated = [0x1070, 0x1110, 0x4020, 0x5018, 0x5020, 0x502C, 0x5038, 0x6070, 0x701C]
    marked = [r.offset for r in SCHEMA.registers if r.block != "PC" and any(f.is_address for f in r.fields)]
    assert marked == relocated


def test_every_data_address_has_a_role():
    addresses = {register.name for register in SCHEMA.registers if register.block != "PC" and register.address_mask}
    assert set(SCHEMA.roles) == addresses
    assert set(SCHEMA.roles.values()) == {"input", "weights", "bias", "constant", "output"}
