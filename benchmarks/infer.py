"""How many fields `rkdiff infer` recovers with the schema withheld, and how long one register takes."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from typing import Any

from benchmarks.harness import Figure, Options
from rkdiff.capture.vendor.compile import Target
from rkdiff.hardware.schema import Field
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.infer.bits import known_fields
from rkdiff.infer.samples import CompiledSamples, ConvolutionSample
from tests.support.formulas import value_of, variables_of

_CHIPS = "rk3588", "rk3568", "rk3576", "rk3562"
_TIMED = {"a plain register": "CNA_DMA_CON1", "one with cases": "CNA_CBUF_CON1", "one with no formula": "CNA_CONV_CON2"}
Found = dict[str, Any]


def measure(options: Options) -> Iterator[Figure]:
    size = "--samples", "30" if options.quick else "300", "--seed", str(options.seed)
    for chip in _CHIPS[: 1 if options.quick else None]:
        found = _infer("--chip", chip, *size)
        fresh = CompiledSamples(Target(chip), schema_of(chip), options.seed + 1).unused(20 if options.quick else 200)
        yield from _recovered(chip, found, fresh)
    for kind, register in _TIMED.items():
        with tempfile.TemporaryDirectory() as empty_cache:
            start = time.perf_counter()
            _infer(register, *size, cache=empty_cache)
            seconds = time.perf_counter() - start
        yield Figure(
            f"`infer` of {kind}, {register}, with an empty cache", f"{seconds:.0f} s", "", "60 s", seconds < 60
        )


def _infer(*arguments: str, cache: str = "") -> list[Found]:
    command = [sys.executable, "-m", "rkdiff", "infer", "--raw", "--json", *arguments]
    environment = os.environ | ({"XDG_CACHE_HOME": cache} if cache else {})
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, env=environment).stdout)["fields"]


def _recovered(chip: str, found: list[Found], fresh: Sequence[ConvolutionSample]) -> Iterator[Figure]:
    formulas = [each for each in found if each["kind"] == "formula"]
    failing = [each for each in formulas if not _holds(each, fresh)]
    varying = [
        field
        for register in schema_of(chip).registers
        for field in known_fields(register)
        if not field.is_address and len({field.extract(s.values[register]) for s in fresh if register in s.values}) > 1
    ]
    missed = [field for field in varying if not _is_recovered(field, [f for f in formulas if f not in failing], fresh)]
    print(chip, "missed:", *(field.full_name for field in missed), "failing:", *failing, file=sys.stderr)
    count = len(varying) - len(missed)
    yield Figure(
        f"Varying fields of the {chip} whose place and formula are recovered", f"{count} of {len(varying)}",
        "the shipped schema",
    )  # fmt: skip
    sound = [each for each in formulas if each not in failing]
    alike = count + sum(_is_recovered_with_its_twin(field, sound, fresh) for field in missed)
    yield Figure(
        f"The same, with neighbouring flags that never differ counted as found: {chip}", f"{alike} of {len(varying)}",
        "the shipped schema", "90%", alike >= 0.9 * len(varying),
    )  # fmt: skip
    name = f"Formulas for the {chip} that fail on {len(fresh)} fresh shapes"
    yield Figure(name, f"{len(failing)} of {len(formulas)}", "", "none", not failing)


def _mask(found: Found) -> int:
    return (1 << found["high"] + 1) - (1 << found["low"])


def _values(name: str, fresh: Sequence[ConvolutionSample]) -> list[tuple[ConvolutionSample, int]]:
    return [(sample, value) for sample in fresh for register, value in sample.values.items() if register.name == name]


def _holds(found: Found, fresh: Sequence[ConvolutionSample]) -> bool:
    return all(
        value_of(found["full_formula"], **variables_of(sample.shape, sample.zero_points)) << found["low"]
        == value & _mask(found)
        for sample, value in _values(found["register"], fresh)
    )


def _is_recovered(field: Field, formulas: list[Found], fresh: Sequence[ConvolutionSample]) -> bool:
    """One inferred field holds all of this field's varying bits, and no varying bit of another field."""
    values = [value for _, value in _values(field.register, fresh)]
    varying = 0
    for value in values:
        varying |= value ^ values[0]
    return any(
        each["register"] == field.register and _mask(each) & varying == field.mask & varying for each in formulas
    )


def _is_recovered_with_its_twin(field: Field, formulas: list[Found], fresh: Sequence[ConvolutionSample]) -> bool:
    """One inferred field holds this flag and a neighbour. No samples can tell two equal flags from one field."""
    values = [value for _, value in _values(field.register, fresh)]
    return any(
        each["register"] == field.register
        and _mask(each) & field.mask == field.mask
        and {value & _mask(each) for value in values} == {0, _mask(each)}
        for each in formulas
    )
