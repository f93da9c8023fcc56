"""Folders that stand for a board's file system, for `rkdiff doctor --root`."""

import struct


def runtime_library(version):
    """As much of a shared library as doctor reads."""
    header = struct.pack("<4sB13xH", b"\x7fELF", 2, 183).ljust(64, b"\0")
    return header + f"rknn_init\0librknnrt version: {version} (abc123@2024-01-02T03:04:05)\0".encode()


def make_board(root, compatible, files=(), driver=None, node="drm/card1"):
    """`files` maps absolute names to content. `driver` is bound to `node`, a device below /sys/class."""
    content = {
        "/sys/firmware/devicetree/base/compatible": "\0".join(compatible) + "\0",
        "/sys/firmware/devicetree/base/model": "Test board\0",
        "/proc/sys/kernel/osrelease": "6.1.99\n",
        "/etc/os-release": 'NAME="Test"\nPRETTY_NAME="Test Linux 1"\n',
        "/usr/bin/gdb": "",
    }
    if driver:
        content[f"/dev/{node.replace('drm', 'dri')}"] = ""
        content["/sys/devices/platform/npu/iommu_group"] = ""
        content[f"/sys/class/{node}/dev"] = "226:1\n"
    for name, data in {**content, **dict(files)}.items():
        if data is not None:
            path = root / name.lstrip("/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data if isinstance(data, bytes) else data.encode())
    (root / "proc/device-tree").symlink_to("/sys/firmware/devicetree/base")
    if driver:
        (root / "sys/devices/platform/npu").mkdir(parents=True, exist_ok=True)
        (root / f"sys/class/{node}/device").symlink_to("../../../devices/platform/npu")
        (root / "sys/devices/platform/npu/driver").symlink_to(f"../../../bus/platform/drivers/{driver}")
    return root


def rockchip_board(root, chip="rk3588", driver="0.9.8", runtime="2.3.2", files=()):
    usual = {
        "/sys/module/rknpu/version": f"{driver}\n",
        "/usr/lib/librknnrt.so": runtime and runtime_library(runtime),
    }
    return make_board(root, [f"maker,{chip}-board", f"rockchip,{chip}"], {**usual, **dict(files)}, "RKNPU")


def rocket_board(root, files=()):
    """As mainline Linux lays it out: the cores have the driver, and the node's parent has none."""
    usual = {
        "/dev/accel/accel0": "",
        "/sys/devices/platform/rknn/uevent": "MODALIAS=platform:rknn\n",
        "/sys/devices/platform/rknn/accel/accel0/dev": "261:0\n",
        "/sys/bus/platform/drivers/rocket/uevent": "",
    }
    make_board(root, ["maker,board", "rockchip,rk3588"], {**usual, **dict(files)})
    (root / "sys/class/accel").mkdir(parents=True)
    (root / "sys/class/accel/accel0").symlink_to("../../devices/platform/rknn/accel/accel0")
    (root / "sys/devices/platform/rknn/accel/accel0/device").symlink_to("../../../rknn")
    return root


def neutron_board(root, firmware="3.1.0", library="3.1.0", files=()):
    usual = {
        "/dev/neutron0": "",
        "/sys/devices/soc0/revision": "2.0\n",
        "/lib/firmware/NeutronFirmware.elf": firmware and f"\0{firmware}-0X0bcd547b\0",
        "/usr/lib/libNeutronDriver.so": f"\0{library}-0X0bcd547b\0",
        "/usr/lib/libneutron_delegate.so": "delegate",
    }
    return make_board(root, ["maker,board", "fsl,imx95"], {**usual, **dict(files)})
