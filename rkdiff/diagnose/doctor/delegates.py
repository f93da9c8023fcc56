"""LiteRT's NPU delegates, and the firmware and libraries that must come from the same release."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator

from rkdiff.diagnose.doctor.board import InstalledDriver
from rkdiff.diagnose.doctor.machine import Machine
from rkdiff.diagnose.doctor.model import Needs
from rkdiff.diagnose.doctor.parts import NONE, Component
from rkdiff.diagnose.placement.from_tflite import NEUTRON
from rkdiff.diagnose.versions import NEUTRON_SDK, VIVANTE_RELEASE, numbers

_DELEGATES = {
    "Teflon delegate": ("libteflon.so", ("rocket", "etnaviv", "ethosu")),
    "VX delegate": ("libvx_delegate.so", ("galcore",)),
    "Neutron delegate": ("libneutron_delegate.so", ("neutron",)),
    "Ethos-U delegate": ("libethosu_delegate.so", ("ethosu",)),
}
"""Each one's file, and the kernel drivers that it works with."""
_NEUTRON_FIRMWARE, _ETHOSU_FIRMWARE = "/lib/firmware/NeutronFirmware.elf", "/lib/firmware/ethosu_firmware"
_NEUTRON_VERSION = re.compile(rb"(?<![\d.])(\d{1,3}\.\d{1,3}\.\d{1,3}[-+]0[xX][0-9a-fA-F]{6,16})")
_VIVANTE_VERSION = re.compile(rb"\$VERSION\$(\d{1,3}\.\d{1,3}\.\d{1,3}[\w.]{0,8}:\d{1,9})")
_DIGEST_DIGITS = 12


def delegate_parts(machine: Machine, driver: InstalledDriver | None, needs: Needs | None) -> Iterator[Component]:
    name = driver.name if driver and not driver.virtual else ""
    if name == "neutron":
        yield from _neutron_parts(machine, needs)
    elif name == "ethosu":
        yield _file_part("NPU firmware", machine, _ETHOSU_FIRMWARE)[0]
    else:
        yield Component("NPU firmware", "this NPU needs none" if name else NONE)
    if driver and name == "galcore":
        yield _vivante_library(machine, driver)
    found = {label: copies[0] for label, (file, _) in _DELEGATES.items() if (copies := machine.libraries(file))}
    suitable = [label for label, (_, drivers) in _DELEGATES.items() if name in drivers]
    for label, path in found.items():
        part = _file_part(label, machine, path)[0]
        if name and label not in suitable:
            problem = f"It needs the {' or '.join(_DELEGATES[label][1])} driver, and this kernel has {name}."
            fix = f"Use the {suitable[-1]}." if suitable else "Boot a kernel with that driver."
            part = part.failing("warning", problem, fix)
        yield part.fitting() if label in suitable else part
    if suitable and not set(suitable) & set(found):
        problem = f"No delegate for the {name} driver is installed, so LiteRT runs models on the CPU."
        yield Component(suitable[-1], NONE).failing("warning", problem, f"Install {_DELEGATES[suitable[-1]][0]}.")


def _file_part(
    label: str, machine: Machine, path: str, pattern: re.Pattern[bytes] | None = None
) -> tuple[Component, str]:
    """The part, and its version where the file states one. The digest tells builds apart in either case."""
    content = machine.content(path) if path else b""
    if not content:
        return Component(label, NONE), ""
    found = pattern.search(content) if pattern else None
    version = found[1].decode() if found else ""
    digest = hashlib.sha256(content).hexdigest()[:_DIGEST_DIGITS]
    return Component(label, f"{version} sha256 {digest} at {path}".strip()), version


def _neutron_parts(machine: Machine, needs: Needs | None) -> Iterator[Component]:
    paths = {
        "NPU firmware": _NEUTRON_FIRMWARE,
        "Neutron library": next(iter(machine.libraries("libNeutronDriver.so")), ""),
    }
    parts = [_file_part(label, machine, path, _NEUTRON_VERSION) for label, path in paths.items()]
    versions = {part.name: version for part, version in parts if version}
    if needs and needs.toolchain == NEUTRON and needs.compiler:
        versions["model's converter"] = needs.compiler
    for part, version in parts:
        clashes = [f"the {name} is {other}" for name, other in versions.items() if numbers(other) != numbers(version)]
        if part.value == NONE:
            yield part.failing("error", f"The {part.name} is missing.", NEUTRON_SDK)
        elif version and clashes:
            yield part.failing("error", f"The {part.name} is {version}, and {' and '.join(clashes)}.", NEUTRON_SDK)
        else:
            yield part.fitting() if version and len(versions) > 1 else part


def _vivante_library(machine: Machine, driver: InstalledDriver) -> Component:
    path = next(iter(machine.libraries("libGAL.so")), "")
    part, version = _file_part("Vivante library", machine, path, _VIVANTE_VERSION)
    if part.value == NONE:
        return part.failing("error", "libGAL.so is missing.", VIVANTE_RELEASE)
    if not (version and driver.version):
        return part
    driver_build = re.search(r"\.(\d{5,9})$", driver.version)
    if numbers(version) != numbers(driver.version) or (driver_build and not version.endswith(f":{driver_build[1]}")):
        return part.failing("error", f"libGAL.so is {version}, and galcore is {driver.version}.", VIVANTE_RELEASE)
    return part.fitting()
