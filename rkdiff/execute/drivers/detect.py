"""Finding the NPU's device node and which driver is behind it."""

from __future__ import annotations

import ctypes
import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from rkdiff.errors import RkdiffError
from rkdiff.kernel import drm, rknpu, rocket

VIRTUAL = "virtual NPU"
"""The name of a device that a kernel driver's calls reach, but that is rkdiff's own simulation."""

# Render nodes come first, because ordinary users may open them.
_DRM_NODES = (("/dev/accel", "accel"), ("/dev/dri", "renderD"), ("/dev/dri", "card"))
_DEVICE_TREE = "/proc/device-tree"


class Npu(NamedTuple):
    driver: str
    node: str
    version: str
    """Empty for rocket, which has none of its own."""
    virtual: bool
    chip: str = ""
    """From the device tree, where that can be read."""
    lacks_a_core: bool = False
    """The last core is fused off, as on the RK3583."""

    def __str__(self) -> str:
        return " ".join(filter(None, (self.driver, self.version, "on", self.node)))


def find_npu() -> Npu | None:
    """None when there is no NPU. An NPU that the user may not open is an error."""
    forbidden = []
    for node in _nodes():
        # Opening a GPU only to ask its name would wake it.
        if (expected := _looks_like_npu(node)) is False:
            continue
        try:
            if npu := _probe(node):
                return npu
        except PermissionError:
            if expected:
                forbidden.append(node)
        except OSError:
            continue
    if forbidden:
        raise RkdiffError(f"no permission to open the NPU at {forbidden[0]}: {_remedy(forbidden[0])}")
    return None


def ioctl(fd: int, request: int, argument: ctypes.Structure) -> None:
    """Made again after a signal, so only for calls that can be repeated."""
    while True:
        with suppress(InterruptedError):
            return ioctl_once(fd, request, argument)


def ioctl_once(fd: int, request: int, argument: ctypes.Structure) -> None:
    """Not `fcntl.ioctl`, which repeats an interrupted call from Python 3.14 on."""
    if _libc().ioctl(fd, ctypes.c_ulong(request), ctypes.byref(argument)) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@lru_cache(maxsize=None)  # noqa: UP033 (the board's Python may be 3.8)
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _nodes() -> list[str]:
    nodes = []
    for folder, prefix in _DRM_NODES:
        with suppress(OSError):
            nodes += sorted(f"{folder}/{name}" for name in os.listdir(folder) if name.startswith(prefix))
    return [*nodes, rknpu.MISC_NODE]


def _probe(node: str) -> Npu | None:
    fd = os.open(node, os.O_RDWR)
    try:
        misc = node == rknpu.MISC_NODE
        driver, version = rknpu.NAME if misc else _drm_driver(fd), ""
        if driver == rknpu.NAME:
            action = rknpu.Action(rknpu.Act.GET_DRV_VERSION)
            ioctl(fd, rknpu.code(rknpu.Call.ACTION, misc), action)
            version = rknpu.version_text(action.value)
        elif driver != rocket.NAME:
            return None
        return Npu(driver, node, version, _is_socket(fd), _chip(), _lacks_a_core())
    finally:
        os.close(fd)


def _drm_driver(fd: int) -> str:
    name = ctypes.create_string_buffer(64)
    ioctl(fd, drm.VERSION, drm.Version(name_len=len(name) - 1, name=ctypes.addressof(name)))
    return name.value.decode(errors="replace")


def _is_socket(fd: int) -> bool:
    """The virtual NPU's nodes are sockets. It disguises them from stat, so ask /proc."""
    try:
        return os.readlink(f"/proc/self/fd/{fd}").startswith("socket:")
    except OSError:
        return "RKDIFF_VIRTUAL_NPU" in os.environ


def _chip() -> str:
    with suppress(OSError):
        names = re.findall(rb"rockchip,(r[kv]\d{4})", Path(_DEVICE_TREE, "compatible").read_bytes())
        return str(names[-1].decode()) if names else ""
    return ""


def _lacks_a_core() -> bool:
    """rknpu leaves out the last core when the device tree gives the NPU a fuse named `cores`."""
    with suppress(OSError):
        for names in Path(_DEVICE_TREE).glob("npu@*/nvmem-cell-names"):
            if b"cores" in names.read_bytes().split(b"\0"):
                return True
    return _chip() == rknpu.TWO_CORE_DIE


def _looks_like_npu(node: str) -> bool | None:
    """Judged from sysfs, without opening it. None where that says nothing."""
    if node == rknpu.MISC_NODE:
        return True
    with suppress(OSError):
        number = os.stat(node).st_rdev
        facts = Path(f"/sys/dev/char/{os.major(number)}:{os.minor(number)}/device/uevent").read_text().lower()
        return any(name in facts for name in ("rknn", "npu", rocket.NAME))
    return None


def _remedy(node: str) -> str:
    import grp

    with suppress(OSError, KeyError):
        if group := os.stat(node).st_gid:
            return f"run `sudo usermod -aG {grp.getgrgid(group).gr_name} $USER` and log in again"
    return "run as root, or give the node a group with a udev rule"
