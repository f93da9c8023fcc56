"""Opening this machine's NPU."""

from __future__ import annotations

from rkdiff.errors import RkdiffError
from rkdiff.execute.drivers.detect import find_npu
from rkdiff.execute.drivers.node import DeviceNode
from rkdiff.execute.drivers.rknpu_node import RknpuNode
from rkdiff.execute.drivers.rocket_node import RocketNode
from rkdiff.kernel import rocket

_RK3588_DIES = ("rk3588", "rk3582", "rk3583")


def open_node(timeout: float) -> DeviceNode:
    npu = find_npu()
    if npu is None:
        raise RkdiffError(
            "no NPU found: no rknpu or rocket device in /dev/dri, /dev/accel or at /dev/rknpu. "
            "--host USER@BOARD reaches a board; without --on-npu the software NPU runs the stream"
        )
    if npu.chip and npu.chip not in _RK3588_DIES:
        raise RkdiffError(f"the NPU is an {npu.chip.upper()}'s; rkdiff runs streams only on an RK3588")
    return RocketNode(npu, timeout) if npu.driver == rocket.NAME else RknpuNode(npu, timeout)
