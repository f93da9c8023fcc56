"""The chip, the system on it, and the NPU's kernel driver."""

from __future__ import annotations

import grp
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from rkdiff.diagnose.doctor.machine import Machine
from rkdiff.diagnose.doctor.parts import NONE, Component
from rkdiff.diagnose.versions import ADVISED_DRIVER, UPDATE_DRIVER, numbers, older
from rkdiff.errors import RkdiffError

_TREE = "/proc/device-tree"
_CHIPS_WITH_NPUS = re.compile(r"rk35(?:62|66|68|76|8\d)|rv11(?:03|06|26)|imx8mp|imx9[35]|a311d|s905d3")
_VIVANTE_CHIPS = ("imx8mp", "a311d", "s905d3")
_CLASSES = {"accel": ("accel*", "/dev/accel"), "drm": ("card*", "/dev/dri")}
_CLASS_DRIVERS = ("rknpu", "rocket", "ethosu", "etnaviv")
_OWN_NODES = {"rknpu": "/dev/rknpu", "neutron": "/dev/neutron0", "ethosu": "/dev/ethosu0", "galcore": "/dev/galcore"}
_VERSION_FILES = {
    "rknpu": ("/sys/module/rknpu/version", "/sys/kernel/debug/rknpu/version", "/proc/rknpu/version"),
    "galcore": ("/sys/kernel/debug/gc/version", "/sys/module/galcore/version"),
}


class InstalledDriver(NamedTuple):
    name: str
    node: str
    """The one that the driver's usual runtime opens."""
    version: str = ""
    device: str = ""
    """Its folder in sysfs, where known."""
    virtual: bool = False


def chip_of(machine: Machine) -> str:
    """Such as `rk3588`, from the device tree. Empty on a machine without one."""
    names = [line.partition(",")[2] for line in machine.text(f"{_TREE}/compatible").lower().split("\n")]
    # The list runs from the board to the chip, and a board's name may begin with its chip's.
    return next((name for name in reversed(names) if _CHIPS_WITH_NPUS.match(name)), names[-1])


def driver_of(machine: Machine, chip: str) -> InstalledDriver | None:
    driver = next(_drivers(machine, chip), None)
    if driver:
        versions = (machine.search(name, r"(\d+\.\d+\.\d[\w.]*)") for name in _VERSION_FILES.get(driver.name, ()))
        driver = driver._replace(version=next(filter(None, versions), ""))
    if machine.live and (driver is None or driver.name == "rknpu"):
        from rkdiff.execute.drivers import find_npu

        # A node that may not be opened has its own row.
        with suppress(RkdiffError):
            if npu := find_npu():
                found = driver or InstalledDriver(npu.driver, npu.node)
                return found._replace(name=npu.driver, version=npu.version, virtual=npu.virtual)
    return driver


def system_parts(machine: Machine, chip: str) -> Iterator[Component]:
    yield Component(
        "board", machine.text(f"{_TREE}/model") or machine.text("/sys/class/dmi/id/product_name") or "unknown"
    )
    yield Component("chip", chip or machine.search("/proc/cpuinfo", r"^model name\s*: (.+)") or "unknown")
    yield Component("chip revision", _revision(machine) or "not reported")
    yield Component("kernel", machine.text("/proc/sys/kernel/osrelease") or "unknown")
    yield Component("system image", machine.search("/etc/os-release", r'^PRETTY_NAME="?([^"\n]+)') or "unknown")
    boot = machine.search("/proc/cmdline", r"\bfwver=(\S+)") or machine.text(f"{_TREE}/chosen/u-boot,version")
    yield Component("boot firmware", boot or "not reported")


def driver_parts(machine: Machine, chip: str, driver: InstalledDriver | None) -> Iterator[Component]:
    if driver is None:
        yield _missing_driver(machine, chip)
        yield Component("permissions", "no device to open")
        return
    part = Component("driver", f"{driver.name} {driver.version}".strip() + " (virtual NPU)" * driver.virtual).fitting()
    if driver.name == "rknpu" and older(driver.version, ADVISED_DRIVER):
        problem = f"Driver {driver.version} is older than {ADVISED_DRIVER}, the oldest that Rockchip recommends."
        part = part.failing("warning", problem, UPDATE_DRIVER)
    elif driver.name in _VERSION_FILES and not numbers(driver.version):
        part = Component("driver", f"{driver.name}, version not readable (try as root)")
    yield part
    if driver.virtual:
        return
    yield _permissions(machine, driver.node)
    if driver.name == "rknpu" and driver.device:
        on = os.path.lexists(machine.path(driver.device) / "iommu_group")
        problem = "Without its IOMMU the NPU needs contiguous memory, and large models fail to load."
        fix = "Enable the NPU's IOMMU in the device tree, or reserve more CMA memory."
        yield Component("IOMMU", "on").fitting() if on else Component("IOMMU", "off").failing("warning", problem, fix)
    if reserved := machine.search("/proc/meminfo", r"^CmaTotal:\s*(\d{1,15})"):
        yield Component("CMA memory", f"{int(reserved) // 1024} MiB")


def _drivers(machine: Machine, chip: str) -> Iterator[InstalledDriver]:
    # Elsewhere, Vivante's drivers run only a GPU.
    absent = () if chip.startswith(_VIVANTE_CHIPS) else ("etnaviv",)
    for kind, (pattern, folder) in _CLASSES.items():
        for entry in machine.find(f"/sys/class/{kind}", pattern):
            name = _driver_behind(machine, f"{entry}/device")
            if name in _CLASS_DRIVERS and name not in absent and "-" not in os.path.basename(entry):
                # Mesa opens the render node, and Rockchip's runtime opens the card.
                render = [] if name == "rknpu" else machine.find(f"{entry}/device/drm", "renderD*")
                node = os.path.basename([*render, entry][0])
                yield InstalledDriver(name, f"{folder}/{node}", device=f"{entry}/device")
    yield from (InstalledDriver(name, node) for name, node in _OWN_NODES.items() if machine.exists(node))


def _driver_behind(machine: Machine, device: str) -> str:
    """rocket binds to the cores. Its node belongs to a device of its own making, named `rknn`, which has no driver."""
    if machine.path(device).name == "rknn" and machine.exists("/sys/bus/platform/drivers/rocket"):
        return "rocket"
    return machine.path(f"{device}/driver").name.lower()


def _revision(machine: Machine) -> str:
    """NXP's kernels report it for the SoC. Rockchip's is in a fuse, which newer kernels show."""
    fuses = (
        machine.content(cell).hex()
        for device in machine.find("/sys/bus/nvmem/devices", "*")
        for cell in machine.find(f"{device}/cells", "cpu-version@*")
    )
    return machine.text("/sys/devices/soc0/revision") or next(filter(None, fuses), "")


def _missing_driver(machine: Machine, chip: str) -> Component:
    part = Component("driver", NONE)
    if not _CHIPS_WITH_NPUS.match(chip):
        return part
    states = [
        machine.text(f"{node}/status") for node in machine.find(_TREE, "npu@*") + machine.find(_TREE, "soc*/npu@*")
    ]
    if states and all(state == "disabled" for state in states):
        return part.failing("error", "The device tree disables the NPU.", "Enable it with an overlay or another tree.")
    fix = "Boot a kernel that has it (see dmesg for a failed probe). In a container, pass the device node in."
    return part.failing("error", f"The {chip} has an NPU, and no driver for it is loaded.", fix)


def _permissions(machine: Machine, node: str) -> Component:
    path = machine.path(node)
    if not os.path.exists(path):
        fix = f"In a container, pass it in with --device {node}; otherwise check udev."
        return Component("permissions", f"{node} is missing").failing(
            "error", f"The driver is loaded, without {node}.", fix
        )
    if os.access(path, os.R_OK | os.W_OK):
        return Component("permissions", f"{node} can be opened").fitting()
    fix = "Add a udev rule that gives it to a group of yours."
    with suppress(KeyError):
        if (status := path.stat()).st_gid and status.st_mode & 0o060 == 0o060:
            fix = f"Run `sudo usermod -aG {grp.getgrgid(status.st_gid).gr_name} $USER` and log in again."
    return Component("permissions", f"{node} cannot be opened").failing("error", f"This user may not open {node}.", fix)
