"""The part of an RK3588's /dev, /sys and /proc that programs look at to find the NPU."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from rkdiff.hardware.chip import Chip
from rkdiff.virtual.open_file import OpenFile
from rkdiff.virtual.rknpu_file import MiscRknpuFile, RknpuFile
from rkdiff.virtual.rocket_file import RocketFile

_PLATFORM = "sys/devices/platform"
_CORES = ("fdab0000.npu", "fdac0000.npu", "fdad0000.npu")
"""The names that the RK3588's device tree gives them. rknpu binds one device, named after the first."""
_WITH_FEWER_CORES = {("rk3588", 2): "rk3583"}


class PlatformDevice(NamedTuple):
    name: str
    driver: str = ""
    compatible: str = ""


class DeviceNode(NamedTuple):
    path: str
    """Below /dev."""
    file: type[OpenFile]
    sysfs_class: str
    number: str
    """Major and minor, which preload/paths.c derives from the name in the same way."""
    parent: PlatformDevice

    @property
    def render(self) -> bool:
        return "render" in self.path


_DISPLAY = PlatformDevice("display-subsystem", "rockchip-drm", "rockchip,display-subsystem")
_RKNPU = PlatformDevice(_CORES[0], "RKNPU", "rockchip,rk3588-rknpu")
# rocket binds each core, and puts its node on a device of its own that has no driver.
_ROCKET = PlatformDevice("rknn")
DRIVERS = {
    # As on a board with a display, which is where programs with a fixed /dev/dri/card1 were written.
    "rknpu": (
        DeviceNode("dri/card0", OpenFile, "drm", "226:0", _DISPLAY),
        DeviceNode("dri/renderD128", OpenFile, "drm", "226:128", _DISPLAY),
        DeviceNode("dri/card1", RknpuFile, "drm", "226:1", _RKNPU),
        DeviceNode("dri/renderD129", RknpuFile, "drm", "226:129", _RKNPU),
    ),
    "rknpu-misc": (DeviceNode("rknpu", MiscRknpuFile, "misc", "10:127", _RKNPU),),
    "rocket": (DeviceNode("accel/accel0", RocketFile, "accel", "261:0", _ROCKET),),
}


def write_tree(root: Path, nodes: list[DeviceNode], chip: Chip, cores: int) -> None:
    """Everything but the nodes themselves, which are sockets."""
    name = _WITH_FEWER_CORES.get((chip.name, cores), chip.name)
    # On a board, the first of these folders is a link to the second.
    for tree in ("proc/device-tree", "sys/firmware/devicetree/base"):
        _write(root / tree / "compatible", f"rkdiff,virtual-npu\0rockchip,{name}\0")
    for parent in dict.fromkeys(node.parent for node in nodes):
        _write_device(root, parent)
        if parent is _ROCKET:
            for core in _CORES[:cores]:
                _write_device(root, PlatformDevice(core, RocketFile.name, "rockchip,rk3588-rknn-core"))
    for node in nodes:
        (root / "dev" / node.path).parent.mkdir(parents=True, exist_ok=True)
        device, name = root / _PLATFORM / node.parent.name, Path(node.path).name
        folder, (major, minor) = device / node.sysfs_class / name, node.number.split(":")
        _write(folder / "uevent", f"MAJOR={major}\nMINOR={minor}\nDEVNAME={node.path}\n")
        _write(folder / "dev", f"{node.number}\n")
        _link(folder / "device", device)
        _link(folder / "subsystem", root / "sys/class" / node.sysfs_class)
        _link(root / "sys/class" / node.sysfs_class / name, folder)
        _link(root / "sys/dev/char" / node.number, folder)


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
