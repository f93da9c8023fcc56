"""A convolution, and the names that people give it."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace

from rkdiff.errors import RkdiffError
from rkdiff.util import limits
from rkdiff.workload.sizes import ConvSizes

EXAMPLE = "b1_c3_h224_w224_oc32_wic3_k3x3_g1"
_LONGEST_NAME = 1000
_PART = re.compile(r"(b|c|h|w|oc|wic|g|s|d)(\d{1,9})|(k|p)(\d{1,9})(?:x(\d{1,9}))?|p(valid|same)|(bias|relu|int8|fp16)")
_REQUIRED = {"c": "input channels", "h": "height", "w": "width", "oc": "output channels", "k": "kernel"}
_POSITIONAL = re.compile(r"\d{1,9}(?:[\s,;]+\d{1,9}){7,8}")
_NAME_LIKE = re.compile(r"(?:^|_)c\d+(?:_\w*)?_[hw]\d+(?:_|$)")


@dataclass(frozen=True)
class Shape(ConvSizes):
    """One convolution. `str()` gives its canonical name."""

    in_channels: int
    height: int
    width: int
    out_channels: int
    kernel_height: int = 1
    kernel_width: int = 1
    batch: int = 1
    groups: int = 1
    stride: int = 1
    pads: tuple[int, int, int, int] = (0, 0, 0, 0)
    """Top, left, bottom, right."""
    dilation: int = 1
    bias: bool = False
    relu: bool = False
    int8: bool = False

    def __post_init__(self) -> None:
        counts = "in_channels height width out_channels kernel_height kernel_width batch groups stride dilation"
        for count in counts.split():
            if getattr(self, count) < 1:
                raise RkdiffError(f"{count.replace('_', ' ')} must be at least 1")
        if min(self.pads) < 0:
            raise RkdiffError("padding cannot be negative")
        if self.in_channels % self.groups or self.out_channels % self.groups:
            raise RkdiffError(
                f"{self.groups} groups do not divide {self.in_channels} input and {self.out_channels} output channels"
            )
        if self.out_height < 1 or self.out_width < 1:
            raise RkdiffError(
                f"the kernel spans {self.span_height}x{self.span_width}, "
                f"more than the padded {self.height}x{self.width} input"
            )

    @classmethod
    def parse(cls, text: str) -> Shape:
        """Read a name such as `b1_c3_h224_w224_oc32_wic3_k3x3_g1`, or the positional form."""
        limits.check(len(text), _LONGEST_NAME, "the length of a shape's name")
        try:
            shape = _from_parts(_parts(text.strip().lower()))
            _check_sizes(shape)
        except RkdiffError as error:
            raise RkdiffError(f"{text}: {error}") from None
        return shape

    @classmethod
    def of_parts(cls, words: list[str]) -> Shape:
        """From the parts of a name, such as `c3` and `k3x3`, in any order."""
        shape = _from_parts(_numbers(words))
        _check_sizes(shape)
        return shape

    @property
    def strides(self) -> tuple[int, int]:
        return self.stride, self.stride

    @property
    def dilations(self) -> tuple[int, int]:
        return self.dilation, self.dilation

    @property
    def multiply_adds(self) -> int:
        per_output = self.weight_channels * self.kernel_height * self.kernel_width
        return self.batch * self.out_channels * self.out_height * self.out_width * per_output

    def with_same_padding(self) -> Shape:
        """Padded so that the output is the input's size over the stride; an odd pixel goes below and right."""
        return replace(self, pads=_same_pads(self.height, self.width, self.span_height, self.span_width, self.stride))

    def __str__(self) -> str:
        name = (
            f"b{self.batch}_c{self.in_channels}_h{self.height}_w{self.width}_oc{self.out_channels}"
            f"_wic{self.weight_channels}_k{self.kernel_height}x{self.kernel_width}_g{self.groups}"
        )
        name += f"_s{self.stride}" if self.stride > 1 else ""
        name += self.padding_name
        name += f"_d{self.dilation}" if self.dilation > 1 else ""
        return name + "".join(f"_{flag}" for flag in ("bias", "relu", "int8") if getattr(self, flag))

    @property
    def padding_name(self) -> str:
        top, left, bottom, right = self.pads
        if (top, left) == (bottom, right):
            return f"_p{top}x{left}" if top != left else f"_p{top}" if top else ""
        if self.pads == self.with_same_padding().pads:
            return "_psame"
        return f"_p{top}x{left}x{bottom}x{right}"


def looks_like_shape(text: str) -> bool:
    """Whether text is meant as a shape, even a faulty one."""
    cleaned = text.strip().lower()[: _LONGEST_NAME + 1]
    return bool(_POSITIONAL.fullmatch(cleaned) or (re.fullmatch(r"[\w-]+", cleaned) and _NAME_LIKE.search(cleaned)))


def _check_sizes(shape: Shape) -> None:
    top, left, bottom, right = shape.pads
    padded = shape.batch, shape.in_channels, top + shape.height + bottom, left + shape.width + right
    for name, sizes in ("padded input", padded), ("weights", shape.weight_shape), ("output", shape.output_shape):
        size = math.prod(sizes) * (1 if shape.int8 else 2)
        limits.check(size, limits.TENSOR_BYTES, f"the size in bytes of its {name}")
    limits.check(shape.batch, limits.TASKS, "the batch, which takes a task for each image,")


def _same_pads(height: int, width: int, span_height: int, span_width: int, stride: int) -> tuple[int, int, int, int]:
    rows = max(span_height - 1 - (height - 1) % stride, 0)
    columns = max(span_width - 1 - (width - 1) % stride, 0)
    return rows // 2, columns // 2, rows - rows // 2, columns - columns // 2


def _parts(text: str) -> dict[str, tuple[int, ...]]:
    """The numbers of a name, without any label in front."""
    if _POSITIONAL.fullmatch(text):
        numbers = re.findall(r"\d+", text)
        text = "b{}_c{}_h{}_w{}_oc{}_wic{}_k{}x{}".format(*numbers) + "".join(f"_g{n}" for n in numbers[8:])
    words = text.split("_")
    # A label may hold anything, even `b3`, so the name starts at the last batch before the channels and size.
    anchor = next((i for i, word in enumerate(words[:-1]) if re.fullmatch(r"c\d+h\d+", word + words[i + 1])), None)
    if anchor is None:
        start = next((i for i, word in enumerate(words) if re.fullmatch(r"[bchw]\d+", word)), None)
        if start is None:
            raise RkdiffError(f"this is not a shape; one looks like {EXAMPLE}")
    else:
        start = anchor - bool(anchor and re.fullmatch(r"b\d+", words[anchor - 1]))
    return _numbers(words[start:])


def _numbers(words: list[str]) -> dict[str, tuple[int, ...]]:
    """The numbers of a name's parts by their prefix. Flags have none, and `psame` is a `p` with none."""
    parts: dict[str, tuple[int, ...]] = {}
    for word in words:
        key, values = _part(word)
        if parts.setdefault(key, values) != values:
            raise RkdiffError(f"{key} is given twice")
    return parts


def _part(word: str) -> tuple[str, tuple[int, ...]]:
    if re.fullmatch(r"p\d{1,9}(x\d{1,9}){3}", word):
        return "p", tuple(map(int, word[1:].split("x")))
    match = _PART.fullmatch(word)
    if match is None:
        raise RkdiffError(
            f"{word!r} is not part of a shape; one looks like {EXAMPLE}, then _s2 _p1 _d2 _bias _relu _int8"
        )
    key, number, pair_key, first, second, padding, flag = match.groups()
    if key:
        return key, (int(number),)
    if pair_key:
        return pair_key, (int(first), int(second or first)) * (2 if pair_key == "p" else 1)
    return ("p", () if padding == "same" else (0, 0, 0, 0)) if padding else (flag, ())


def _from_parts(parts: dict[str, tuple[int, ...]]) -> Shape:
    missing = [f"{meaning} ({key})" for key, meaning in _REQUIRED.items() if key not in parts]
    if missing:
        raise RkdiffError(f"the shape lacks {', '.join(missing)}; one looks like {EXAMPLE}")
    if "int8" in parts and "fp16" in parts:
        raise RkdiffError("a shape is int8 or fp16, not both")
    number = {key: values[0] for key, values in parts.items() if values}
    if 0 in (number.get("wic"), number.get("s")):
        raise RkdiffError("wic and stride must be at least 1")
    channels, stride, dilation = number["c"], number.get("s", 1), number.get("d", 1)
    groups = number.get("g", max(channels // number.get("wic", channels or 1), 1))
    if "wic" in number and number["wic"] * groups != channels:
        raise RkdiffError(f"wic{number['wic']} times g{groups} is not the {channels} input channels")
    rows, columns = parts["k"]
    top, left, bottom, right = parts.get("p", (0, 0, 0, 0)) or _same_pads(
        number["h"], number["w"], (rows - 1) * dilation + 1, (columns - 1) * dilation + 1, stride
    )
    return Shape(
        channels, number["h"], number["w"], number["oc"], rows, columns,
        batch=number.get("b", 1), groups=groups, stride=stride, pads=(top, left, bottom, right), dilation=dilation,
        bias="bias" in parts, relu="relu" in parts, int8="int8" in parts,
    )  # fmt: skip
