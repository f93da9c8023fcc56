"""Reads a register database in rules-ng-ng XML."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from lxml import etree

from rkdiff.errors import RkdiffError
from rkdiff.hardware.schema import Field, Register, Schema
from rkdiff.util import limits
from rkdiff.util.downloads import reject_failed_download
from rkdiff.util.files import naming, read_bytes

Element = etree._Element
OWN_NAMESPACE = "{urn:rkdiff}"
_REGISTER_BITS = {"reg8": 8, "reg16": 16, "reg32": 32, "reg64": 64}
_GROUPS = ("stripe", "array")
_PER_CHIP_NOTES = "reset", "runtime", "formula", "was"
_Variant = tuple[str, list[str]] | None
"""The chosen chip and all chips in their order, where a database has variants."""
_MOST_BYTES = 16 * limits.MIB
_MOST_FILES = 64
_MOST_PARTS = 500_000
"""Registers, fields and groups, after arrays are unrolled."""


def read_schema(path: Path, chip: str = "") -> Schema:
    """With what it imports from its own folder. A missing import, often just a licence, is passed over.

    Of a database whose enum `chip` lists variants, it gives that chip's, or else the first one's.
    """
    with naming(path):
        roots = [_read_root(path)]
        variants = [value.get("name", "") for value in roots[0].iterfind("{*}enum[@name='chip']/{*}value")]
        if not variants:
            return _Database(_with_imports(path, roots, None), None).schema(path.name)
        chosen = chip.upper() if chip.upper() in variants else variants[0]
        roots = _with_imports(path, roots, (chosen, variants))
        schema = _Database(roots, (chosen, variants)).schema(path.name)
        if chosen == variants[0]:
            return schema
        return _with_meanings_of(_Database(roots, (variants[0], variants)).schema(path.name), schema)


def _read_root(file: Path) -> Element:
    with naming(file):
        content = read_bytes(file, _MOST_BYTES)
        reject_failed_download(content)
        return _root(content)


def _with_imports(path: Path, roots: list[Element], variant: _Variant) -> list[Element]:
    files = [path]
    for root in roots:
        for entry in islice(root.iterchildren("{*}import"), _MOST_FILES):
            imported = path.parent / _text(entry, "file")
            wanted = imported not in files and _applies(entry, variant)
            if wanted and imported.is_file() and path.resolve().parent in imported.resolve().parents:
                files.append(imported)
                limits.check(len(files), _MOST_FILES, "the number of imported files")
                roots.append(_read_root(imported))
    return roots


def _applies(element: Element, variant: _Variant) -> bool:
    """`variants` lists names and ranges such as `A-C`, `A-` or `A:C`, which leaves C out. Another varset is ignored."""
    listed = element.get("variants")
    if variant is None or listed is None or element.get("varset", "chip") != "chip":
        return True
    chosen, order = variant
    for item in listed.split():
        first, separator, last = re.fullmatch(r"([^-:]*)([-:]?)(.*)", item).groups()  # type: ignore[union-attr]
        if unknown := {first, last} - {"", *order}:
            raise RkdiffError(f"line {element.sourceline}: the enum chip has no variant {min(unknown)}")
        start = order.index(first) if first else 0
        end = start + 1 if not separator else order.index(last) + (separator == "-") if last else len(order)
        if chosen in order[start:end]:
            return True
    return False


def _with_meanings_of(base: Schema, schema: Schema) -> Schema:
    """A name has one meaning on every chip, so a variant's register or field need only state its place."""

    def field_of(field: Field) -> Field:
        same = base.fields.get(field.notes.get("same", field.full_name))
        if same is None:
            return field
        notes = {key: note for key, note in same.notes.items() if key not in _PER_CHIP_NOTES} | dict(field.notes)
        return replace(field, doc=field.doc or same.doc, enum=field.enum or same.enum, notes=notes)

    def register_of(register: Register) -> Register:
        same = base.register(register.name) if base.has_register(register.name) else register
        notes = {key: note for key, note in same.notes.items() if key not in _PER_CHIP_NOTES} | dict(register.notes)
        return replace(
            register, fields=tuple(map(field_of, register.fields)), doc=register.doc or same.doc, notes=notes
        )

    return Schema(map(register_of, schema.registers), schema.enums, schema.name)


def parse_schema(content: bytes, name: str = "") -> Schema:
    return _Database([_root(content)], None).schema(name)


def _root(content: bytes) -> Element:
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        raise RkdiffError(f"this is not well-formed XML: {error.msg}") from None
    if root.getroottree().docinfo.internalDTD is not None:
        raise RkdiffError("a schema may not have a DOCTYPE or declare entities")
    return root


class _Database:
    def __init__(self, roots: list[Element], variant: _Variant) -> None:
        self.variant = variant
        self.domains = [domain for root in roots for domain in root.iter("{*}domain") if _applies(domain, variant)]
        enums = (enum for root in roots for enum in root.iter("{*}enum") if _applies(enum, variant))
        self.enums = {enum.get("name", ""): _values(enum) for enum in enums}
        self.bitsets = {bitset.get("name"): bitset for root in roots for bitset in root.iter("{*}bitset")}
        self._labels = {name: _labels(values) for name, values in self.enums.items()}
        self._parts = 0

    def schema(self, name: str) -> Schema:
        registers = [
            register
            for domain in self.domains
            for register in self._registers(domain, _text(domain, "name"), _text(domain, "name"), 0)
        ]
        if not registers:
            raise RkdiffError("it describes no register: expected <reg32> elements in a <domain>")
        return Schema(registers, self.enums, name)

    def _count(self, parts: int) -> None:
        self._parts += parts
        limits.check(self._parts, _MOST_PARTS, "the number of registers and fields")

    def _registers(self, parent: Element, block: str, prefix: str, base: int) -> Iterator[Register]:
        self._count(len(parent))
        for element in parent:
            tag = str(element.tag).rpartition("}")[2]
            if (tag not in _REGISTER_BITS and tag not in _GROUPS) or not _applies(element, self.variant):
                continue
            bits = _REGISTER_BITS.get(tag, 0)
            own = _text(element, "name") if bits else element.get("name", "")
            offset, length = base + _number(element, "offset", None if bits else 0), _number(element, "length", 1)
            stride = _number(element, "stride", bits // 8)
            self._count(length)
            for index in range(length):
                name = (f"{prefix}_{own}" if own else prefix) + (f"[{index}]" if length > 1 else "")
                if bits:
                    fields = self._fields(element, name, bits)
                    yield Register(name, block, offset + index * stride, fields, _doc(element), _notes(element))
                else:
                    yield from self._registers(element, block, name, offset + index * stride)

    def _fields(self, element: Element, register: str, bits: int) -> tuple[Field, ...]:
        holder = self.bitsets.get(element.get("type"), element)
        self._count(len(holder))
        children = [child for child in holder.iterchildren("{*}bitfield") if _applies(child, self.variant)] or [element]
        return tuple(self._field(child, register, bits) for child in children)

    def _field(self, element: Element, register: str, bits: int) -> Field:
        name, kind = _text(element, "name"), element.get("type", "")
        if element.get("pos") is not None:
            low = high = _number(element, "pos")
        else:
            low, high = _number(element, "low", 0), _number(element, "high", bits - 1)
        shift, added = _number(element, "shr", 0), _number(element, "add", 0)
        if not (low <= high < bits and shift < bits):
            raise RkdiffError(f"line {element.sourceline}: bits {low} to {high} of {name} do not fit {bits} bits")
        if added > 1:
            raise RkdiffError(f'line {element.sourceline}: only add="1" is supported')
        self._count(len(element))
        labels = (_labels(_values(element)) if len(element) else {}) or self._labels.get(kind, {})
        return Field(
            register, name, low, high, _doc(element), labels, is_address=kind in ("address", "waddress"),
            minus_one=added == 1, signed=kind == "int", shift=shift, notes=_notes(element),
        )  # fmt: skip


def _values(element: Element) -> dict[str, int]:
    values = (value for value in element.iterchildren("{*}value") if value.get("value") is not None)
    return {_text(value, "name"): _number(value, "value") for value in values}


def _labels(values: dict[str, int]) -> dict[int, str]:
    return {value: label for label, value in values.items()}


def _doc(element: Element) -> str:
    text = element.get("brief", "")
    if len(element):
        text = " ".join([text, *(child.text or "" for child in element.iterchildren("{*}brief", "{*}doc"))])
    return " ".join(text.split())


def _notes(element: Element) -> dict[str, str]:
    return {key.removeprefix(OWN_NAMESPACE): text for key, text in element.items() if key.startswith(OWN_NAMESPACE)}


def _text(element: Element, attribute: str) -> str:
    text = element.get(attribute)
    if not text:
        raise RkdiffError(f"line {element.sourceline}: <{etree.QName(element).localname}> has no {attribute}")
    return text


def _number(element: Element, attribute: str, default: int | None = None) -> int:
    if default is not None and element.get(attribute) is None:
        return default
    text = _text(element, attribute).strip()
    try:
        number = int(text, 16 if text.lower().startswith("0x") else 10)
    except ValueError:
        number = -1
    if not 0 <= number < 2**64:
        raise RkdiffError(f"line {element.sourceline}: {attribute}={text!r} is not a number that fits")
    return number
