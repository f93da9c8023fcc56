"""What a model needs of a machine."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from rkdiff.capture import formats, rknn
from rkdiff.diagnose.doctor.board import InstalledDriver
from rkdiff.diagnose.doctor.parts import Component
from rkdiff.diagnose.placement.from_tflite import NEUTRON, VELA
from rkdiff.diagnose.placement.opening import open_placement
from rkdiff.diagnose.versions import CURRENT_FORMAT
from rkdiff.hardware.chip import chip_of_die
from rkdiff.util.files import read_bytes

RKNN = "RKNN"
_DRIVERS = {RKNN: "rknpu", NEUTRON: "neutron", VELA: "ethosu"}


class Needs(NamedTuple):
    name: str
    toolchain: str
    chip: str = ""
    compiler: str = ""
    """The version of the toolkit or converter."""
    format: int = CURRENT_FORMAT


def needs_of(source: str) -> Needs:
    name = os.path.basename(source)
    if os.path.isfile(source):
        content = read_bytes(Path(source))
        if formats.is_onnx(content):
            return Needs(name, "ONNX, not yet compiled")
        # rkdiff cannot read the older formats, and they are the ones that a new runtime refuses.
        if content.startswith(rknn.MAGIC) and 0 < (number := int.from_bytes(content[8:16], "little")) < CURRENT_FORMAT:
            compiler = re.search(rb"compiler version: (\d[\w.]{0,20})", content)
            return Needs(name, RKNN, "", compiler[1].decode() if compiler else "", number)
    placement = open_placement(source)
    versions = placement.versions
    compiler_version = versions.get("toolkit") or versions.get("neutron-converter", "")
    return Needs(name, placement.toolchain, versions.get("chip", ""), compiler_version)


def model_part(needs: Needs, chip: str, driver: InstalledDriver | None) -> Component:
    facts = [f"{needs.toolchain} {needs.compiler}".strip(), needs.chip and f"for {needs.chip}"]
    facts += [f"format {needs.format}"] * (needs.toolchain == RKNN)
    part = Component("model", f"{needs.name}: {', '.join(filter(None, facts))}")
    wanted = _DRIVERS.get(needs.toolchain)
    if wanted is None:
        return part
    if chip and needs.chip and needs.toolchain != VELA and _npu_of(needs.chip) != _npu_of(chip):
        problem = f"The model was built for the {needs.chip}, and this chip is the {chip}."
        return part.failing("error", problem, "Build the model again for this chip.")
    if driver is None:
        return part.failing("warning", "This machine has no NPU to run the model on.", "Run doctor on the board.")
    if driver.name != wanted:
        fix = f"Boot the vendor's kernel, which has {wanted}, or use a plain .tflite with Mesa's Teflon."
        return part.failing("error", f"The model needs the {wanted} driver, and this kernel has {driver.name}.", fix)
    return part.fitting()


def _npu_of(chip: str) -> str:
    """The same for chips that run the same models, however they are spelt."""
    plain = re.sub(r"\W", "", chip.lower())
    found = re.search(r"rk\d{4}|rv\d{4}b?|imx\d+", plain)
    name = found[0] if found else plain
    known = chip_of_die(name)
    return (known.same_as or known.name) if known else name
