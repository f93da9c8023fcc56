"""The part of a board's /dev, /sys and /proc that programs look at to find the NPU."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from rkdiff.hardware.chip import Chip
from rkdiff.kernel import rknpu
from rkdiff.virtual.open_file import OpenFile
from rkdiff.virtual.rknpu_file import MiscRknpuFile, RknpuFile
from rkdiff.virtual.rocket_file import RocketFile

_PLATFORM = "sys/devices/platform"


class PlatformDevice(NamedTuple):
    name: str
    driver: str = ""
    compatible: str = ""


class VirtualNode(NamedTuple):
    path: str
    """Below /dev."""
    file: type[OpenFile]
    sysfs_class: str
    number: str
    """Major and minor, which preload/paths.c derives from the name in the same way."""

    @property
    def render(self) -> bool:
        return "render" in self.path


DRIVERS = {
    # As on a board with a display, which is where programs with a fixed /dev/dri/card1 were written.
    "rknpu": (
        VirtualNode("dri/card0", OpenFile, "drm", "226:0"),
        VirtualNode("dri/renderD128", OpenFile, "drm", "226:128"),
        VirtualNode("dri/card1", RknpuFile, "drm", "226:1"),
        VirtualNode("dri/renderD129", RknpuFile, "drm", "226:129"),
    ),
    "rknpu-misc": (VirtualNode("rknpu", MiscRknpuFile, "misc", "10:127"),),
    "rocket": (VirtualNode("accel/accel0", RocketFile, "accel", "261:0"),),
}


def write_tree(root: Path, nodes: list[VirtualNode], chip: Chip, cores: int) -> None:
    """Everything but the nodes themselves, which are sockets."""
    die = rknpu.TWO_CORE_DIE if cores == 2 and rknpu.TWO_CORE_DIE in chip.dies else chip.name
    # On a board, the first of these folders is a link to the second.
    for tree in ("proc/device-tree", "sys/firmware/devicetree/base"):
        _write(root / tree / "compatible", f"rkdiff,virtual-npu\0rockchip,{die}\0")
    devices = _platform_devices(chip, cores)
    for driver in dict.fromkeys(node.file.name for node in nodes):
        for bound in devices[driver]:
            _write_device(root, bound)
    for node in nodes:
        (root / "dev" / node.path).parent.mkdir(parents=True, exist_ok=True)
        device, name = root / _PLATFORM / devices[node.file.name][0].name, Path(node.path).name
        folder, (major, minor) = device / node.sysfs_class / name, node.number.split(":")
        _write(folder / "uevent", f"MAJOR={major}\nMINOR={minor}\nDEVNAME={node.path}\n")
        _write(folder / "dev", f"{node.number}\n")
        _link(folder / "device", device)
        _link(folder / "subsystem", root / "sys/class" / node.sysfs_class)
        _link(root / "sys/class" / node.sysfs_class / name, folder)
        _link(root / "sys/dev/char" / node.number, folder)


def _platform_devices(chip: Chip, cores: int) -> dict[str, list[PlatformDevice]]:
    """For each driver, the device that its nodes belong to, and then any others that it binds."""
    names, npu = [f"{address:08x}.npu" for address in chip.core_addresses[:cores]], chip.same_as or chip.name
    # rknpu binds one device, named after the first core. rocket binds each core, and makes a device for its node.
    return {
        OpenFile.name: [PlatformDevice("display-subsystem", "rockchip-drm", "rockchip,display-subsystem")],
        RknpuFile.name: [PlatformDevice(names[0], "RKNPU", f"rockchip,{npu}-rknpu")],
        RocketFile.name: [
            PlatformDevice("rknn"),
            *(PlatformDevice(name, RocketFile.name, f"rockchip,{npu}-rknn-core") for name in names),
        ],
    }


def _write_device(root: Path, device: PlatformDevice) -> None:
    folder, drivers = root / _PLATFORM / device.name, root / "sys/bus/platform/drivers"
    if device.driver:
        _link(drivers / device.driver / device.name, folder)
    # Where both drivers are offered, which no board does, the first core's folder is that of the first.
    if folder.exists():
        return
    facts = f"MODALIAS=platform:{device.name}\n"
    if device.driver:
        facts = (
            f"DRIVER={device.driver}\nOF_FULLNAME=/{device.name}\n"
            f"OF_COMPATIBLE_0={device.compatible}\nOF_COMPATIBLE_N=1\n"
        )
        _write(folder / "of_node/compatible", f"{device.compatible}\0")
        _link(folder / "driver", drivers / device.driver)
    _write(folder / "uevent", facts)
    _link(folder / "subsystem", root / "sys/bus/platform")


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def _link(path: Path, target: Path) -> None:
    """As in sysfs, the link is relative and ends in its target's name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(Path(os.path.relpath(target.parent, path.parent), target.name))
