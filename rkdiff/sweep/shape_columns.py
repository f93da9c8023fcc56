"""Turns a row of numbers under headings, such as `in_c` and `stride_h`, into the name of a convolution."""

from __future__ import annotations

import re

from rkdiff.errors import RkdiffError
from rkdiff.workload.shape import Shape

NUMBER = re.compile(r"\+?\d{1,12}(?:[.,]\d{1,12})?(?:e[+-]?\d\d?)?", re.IGNORECASE)
LABEL = "label"
"""The key of a column that describes a row and has no part in its shape."""
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:[,.' \u202f]\d{3})+")
_HEADINGS = {
    "b": "b n batch batchsize", "c": "c ic inc cin inchannels inputchannels channels",
    "h": "h ih inh inheight inputheight height", "w": "w iw inw inwidth inputwidth width",
    "oc": "oc outc cout outchannels outputchannels filters", "wic": "wic weightinc", "g": "g group groups",
    "oh": "oh outh outheight outputheight", "ow": "ow outw outwidth outputwidth",
    "k": "k kernel kernelsize", "kh": "kh kernelh kernelheight", "kw": "kw kernelw kernelwidth",
    "s": "s stride strides", "sh": "sh strideh stridey strideheight", "sw": "sw stridew stridex stridewidth",
    "d": "d dilation dilations", "dh": "dh dilationh dilationy", "dw": "dw dilationw dilationx",
    "p": "p pad pads padding", "ph": "ph padh pady paddingh", "pw": "pw padw padx paddingw",
    "pt": "pt padtop", "pl": "pl padleft", "pb": "pb padbottom", "pr": "pr padright",
    "bias": "bias", "relu": "relu", "int8": "int8", "dtype": "dtype datatype precision",
    LABEL: "shape name layer label id index note notes comment",
}  # fmt: skip
_KEYS = {heading: key for key, headings in _HEADINGS.items() for heading in headings.split()}
_NEEDED = {"c", "h", "w", "oc"}
_FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_WORDS = {
    "bias": _FLAGS, "relu": _FLAGS, "int8": _FLAGS,
    "dtype": {"int8": True, "i8": True, "fp16": False, "f16": False, "float16": False},
}  # fmt: skip
"""For each column of words, whether a word adds that part to the name. `dtype` adds `int8`."""


def key_of(heading: str) -> str:
    """The part of a shape that a heading stands for, or nothing."""
    return _KEYS.get(re.sub(r"[\s_-]", "", heading.lower()), "")


def name_of_row(headings: list[str], cells: list[str]) -> str:
    keys = [key_of(heading) for heading in headings]
    if not set(keys) >= _NEEDED:
        raise RkdiffError("the headings above do not name the columns in_c, in_h, in_w and out_c")
    row: dict[str, str] = {}
    for key, cell in zip(keys, cells, strict=False):
        if key not in ("", LABEL) and cell and row.setdefault(key, value := _value(key, cell.lower())) != value:
            raise RkdiffError(f"two columns give {key}, as {row[key]} and as {value}")
    parts = [f"{key}{row[key]}" for key in ("b", "c", "h", "w", "oc", "wic") if key in row]
    parts += _kernel(row) + ([f"g{row['g']}"] if "g" in row else [])
    parts += _square(row, "s", "stride") + _padding(row) + _square(row, "d", "dilation")
    parts += dict.fromkeys(
        key.replace("dtype", "int8") for key, words in _WORDS.items() if key in row and words[row[key]]
    )
    name = "_".join(parts)
    shape = Shape.parse(name)
    for key, size in ("oh", shape.out_height), ("ow", shape.out_width):
        if row.get(key, str(size)) != str(size):
            raise RkdiffError(
                f"{key} is {row[key]}, but the other columns give {size}; is the stride or padding missing?"
            )
    return name


def whole_number(cell: str, column: str) -> str:
    """The digits of a whole number as spreadsheets write one: 8.0, 1,024 or 1.024E+03."""
    if re.fullmatch(r"[1-9]\d{0,2}[.,]000", cell):
        raise RkdiffError(f"{column} is {cell!r}, which may mean thousands or decimals; write it in plain digits")
    if _THOUSANDS.fullmatch(cell):
        return re.sub(r"\D", "", cell)
    if NUMBER.fullmatch(cell) and (number := float(cell.replace(",", "."))).is_integer():
        return str(int(number))
    raise RkdiffError(f"{column} is {cell!r}, which is not a whole number")


def _value(key: str, cell: str) -> str:
    if key in _WORDS:
        word = whole_number(cell, key) if NUMBER.fullmatch(cell) else cell
        if word not in _WORDS[key]:
            raise RkdiffError(f"{key} is {cell!r}, which is none of {', '.join(_WORDS[key])}")
        return word
    if key in ("k", "p", "s", "d"):
        if re.fullmatch(r"[(\[]\d+(?:, ?\d+)+[)\]]|\d+(?:x\d+)+", cell):
            return "x".join(re.findall(r"\d+", cell))
        if key == "p" and cell in ("same", "valid"):
            return cell
    return whole_number(cell, key)


def _both_axes(row: dict[str, str], key: str) -> tuple[str, str] | None:
    """The vertical and horizontal value, from one column or from one for each axis."""
    rows, _, columns = row.get(key, "").partition("x")
    whole = rows, columns or rows
    found = row.get(f"{key}h") or whole[0], row.get(f"{key}w") or whole[1]
    if rows and found != whole:
        raise RkdiffError(f"{key} is {row[key]}, but {key}h and {key}w are {found[0]} and {found[1]}")
    return (found[0] or found[1], found[1] or found[0]) if any(found) else None


def _kernel(row: dict[str, str]) -> list[str]:
    sizes = _both_axes(row, "k")
    return [f"k{'x'.join(sizes)}"] if sizes else []


def _square(row: dict[str, str], key: str, word: str) -> list[str]:
    sizes = _both_axes(row, key)
    if sizes and sizes[0] != sizes[1]:
        raise RkdiffError(
            f"the {word} is {'x'.join(sizes)}, and a shape has one {word} for both axes; use an ONNX file"
        )
    return [f"{key}{sizes[0]}"] if sizes else []


def _padding(row: dict[str, str]) -> list[str]:
    by_side = [
        row.get(side) or row.get(axis) for side, axis in (("pt", "ph"), ("pl", "pw"), ("pb", "ph"), ("pr", "pw"))
    ]
    if not any(by_side):
        return [f"p{row['p']}"] if "p" in row else []
    sides = [side or "0" for side in by_side]
    if "p" in row and set(sides) != {row["p"]}:
        raise RkdiffError(f"the padding is given twice, as {row['p']} and as {'x'.join(sides)}")
    return [f"p{'x'.join(sides[:2] if sides[:2] == sides[2:] else sides)}"]
