import pytest

from rkdiff.errors import RkdiffError
from rkdiff.hardware.rules_ng import parse_schema, read_schema


def database(inner):
    return f'<database><domain name="D">{inner}</domain></database>'.encode()


def test_bitsets_stripes_and_arrays():
    schema = parse_schema(
        database(
            '<bitset name="pair"><bitfield name="LO" low="0" high="3" add="1">'
            "<doc>Low\n half.</doc></bitfield></bitset>"
            '<stripe name="S" offset="0x100"><array name="A" offset="0x10" length="2" stride="8">'
            '<reg32 name="R" offset="4" type="pair"/></array></stripe>'
        )
    )
    assert [(r.name, r.offset) for r in schema.registers] == [("D_S_A[0]_R", 0x114), ("D_S_A[1]_R", 0x11C)]
    low = schema.field("D_S_A[1]_R.LO")
    assert (low.high, low.minus_one, low.doc) == (3, True, "Low half.")


def test_imports_may_be_circular_or_missing(tmp_path):
    (tmp_path / "a.xml").write_text('<database><import file="b.xml"/><import file="gone.xml"/></database>')
    (tmp_path / "b.xml").write_text(
        '<database><import file="a.xml"/><domain name="D"><reg32 name="R" offset="8"/></domain></database>'
    )
    assert [register.name for register in read_schema(tmp_path / "a.xml").registers] == ["D_R"]


def test_etnavivs_database(shared):
    schema = read_schema(shared / "registers" / "etnaviv" / "state.xml")
    assert schema.register("VIVS_PS_TP_INST_ADDR").offset == 0x10B8


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"<database>", "not well-formed"),
        (b"", "empty"),
        (b"<!DOCTYPE html><html></html>", "web page"),
        (b'<!DOCTYPE d [<!ENTITY a "b">]><database>&a;</database>', "entities"),
        (database(""), "no register"),
        (database('<reg32 name="R"/>'), "has no offset"),
        (database('<reg32 name="R" offset="ten"/>'), "not a number"),
        (database('<reg32 name="R" offset="0"><bitfield name="F" pos="32"/></reg32>'), "do not fit"),
        (database('<reg32 name="R" offset="0" length="4000000000"/>'), "the limit is"),
    ],
)
def test_a_broken_schema(content, cause, tmp_path):
    path = tmp_path / "mine.xml"
    path.write_bytes(content)
    with pytest.raises(RkdiffError, match=rf"mine\.xml: .*{cause}"):
        read_schema(path)


VARIANTS = """<database>
<enum name="chip"><value name="A"/><value name="B"/><value name="C"/></enum>
<domain name="D">
  <reg32 name="R" offset="0" variants="A" brief="A register."><bitfield name="F" pos="0" brief="A field."/></reg32>
  <reg32 name="R" offset="4" variants="B-">
    <bitfield name="F" pos="1"/><bitfield name="G" pos="2" variants="%s"/>
  </reg32>
</domain></database>"""


@pytest.mark.parametrize(("chip", "offset", "fields"), [("", 0, "F"), ("a", 0, "F"), ("b", 4, "FG"), ("c", 4, "F")])
def test_variants_give_each_chip_its_places_and_one_meaning(tmp_path, chip, offset, fields):
    (tmp_path / "v.xml").write_text(VARIANTS % "A:C")
    (register,) = read_schema(tmp_path / "v.xml", chip).registers
    assert (register.offset, "".join(field.name for field in register.fields)) == (offset, fields)
    assert (register.doc, register.fields[0].doc) == ("A register.", "A field.")


def test_a_misspelt_variant_is_refused(tmp_path):
    (tmp_path / "v.xml").write_text(VARIANTS % "X")
    with pytest.raises(RkdiffError, match="line 6: the enum chip has no variant X"):
        read_schema(tmp_path / "v.xml", "b")
