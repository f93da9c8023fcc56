"""Writes inferred fields as a rules-ng-ng database, which `--schema` reads."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from lxml import etree

from rkdiff.hardware.chip import Chip
from rkdiff.hardware.rules_ng import OWN_NAMESPACE
from rkdiff.infer.findings import InferredField

_RULES_NG = "http://nouveau.freedesktop.org/"


def schema_fragment(fields: Sequence[InferredField], chip: Chip) -> bytes:
    """Bits that the schema does not name are called by their place. Unnamed constant bits are left out."""
    database = etree.Element(f"{{{_RULES_NG}}}database", nsmap={None: _RULES_NG, "rk": OWN_NAMESPACE.strip("{}")})

    def child(parent: etree._Element, tag: str, **attributes: str) -> etree._Element:
        return etree.SubElement(parent, f"{{{_RULES_NG}}}{tag}", attributes)

    worth_writing = (field for field in fields if field.name or field.kind != "constant")
    for block, in_block in groupby(worth_writing, lambda field: field.register.block):
        domain = child(database, "domain", name=block)
        for register, own in groupby(in_block, lambda field: field.register):
            name = register.name.removeprefix(f"{block}_")
            element = child(domain, "reg32", offset=f"{register.offset:#06x}", name=name, variants=chip.name.upper())
            for field in own:
                low, high = field.place
                bitfield = child(
                    element, "bitfield", name=field.name or f"BITS_{high}_{low}", low=str(low), high=str(high)
                )
                if field.kind == "address":
                    bitfield.set("type", "address")
                elif field.formula:
                    bitfield.set(f"{OWN_NAMESPACE}formula", str(field.formula.expanded()))
                    bitfield.set("brief", f"Inferred; it held for {field.held} of {field.tried} unseen shapes.")
    return etree.tostring(database, xml_declaration=True, encoding="UTF-8", pretty_print=True)
