"""Which versions of a runtime, its driver and a model go together."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

ADVISED_DRIVER = "0.9.2"
"""The oldest kernel driver that Rockchip's user guide recommends."""
REPLACE_RUNTIME = (
    "Replace librknnrt.so on the board (rknpu2/runtime in the rknn-toolkit2 repository), not the Python package: "
    "rknn-toolkit-lite2 only loads that library."
)
UPDATE_DRIVER = "The driver is part of the kernel: install a newer kernel or board image."
NEUTRON_SDK = "Take NeutronFirmware.elf, libNeutronDriver.so, the delegate and the converter from one eIQ release."
VIVANTE_RELEASE = "Take the galcore kernel module and libGAL.so, with its OpenVX libraries, from one BSP release."
CURRENT_FORMAT = 6
_FIRST_CURRENT_RUNTIME = "1.5.2"


class VersionMisfit(NamedTuple):
    severity: Literal["error", "warning"]
    problem: str
    fix: str


def numbers(version: str) -> tuple[int, ...]:
    """The first three numbers of a version, for ordering. Empty where there is none."""
    found = re.search(r"(\d{1,6})\.(\d{1,6})\.(\d{1,6})", version)
    return tuple(map(int, found.groups())) if found else ()


def older(version: str, than: str) -> bool:
    """False where either is unknown."""
    return () < numbers(version) < numbers(than)


def runtime_misfit(runtime: str, model_format: int, toolkit: str) -> VersionMisfit | None:
    """By the compatibility table in Rockchip's user guide. `toolkit` built the model, and may be empty."""
    if model_format >= CURRENT_FORMAT and older(runtime, _FIRST_CURRENT_RUNTIME):
        return VersionMisfit("error", f"Runtime {runtime} is too old for model format {model_format}.", REPLACE_RUNTIME)
    if model_format < CURRENT_FORMAT and numbers(runtime) >= numbers(_FIRST_CURRENT_RUNTIME):
        problem = f"Rockchip supports model format {model_format} up to runtime 1.5.0, and this is {runtime}."
        return VersionMisfit("warning", problem, f"Build the model again with toolkit {runtime}.")
    if not older(runtime, toolkit):
        return None
    if numbers(runtime)[0] < numbers(toolkit)[0]:
        return VersionMisfit(
            "error", f"Runtime {runtime} is too old for a model from toolkit {toolkit}.", REPLACE_RUNTIME
        )
    problem = f"Runtime {runtime} is older than the model's toolkit {toolkit} and may lack ops that it uses."
    return VersionMisfit("warning", problem, REPLACE_RUNTIME)
