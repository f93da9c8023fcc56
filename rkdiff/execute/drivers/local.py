"""Opening this machine's NPU."""

from __future__ import annotations

from rkdiff.errors import RkdiffError
from rkdiff.execute.drivers.detect import find_npu
from rkdiff.execute.drivers.node import DeviceNode
from rkdiff.execute.drivers.rknpu_node import RknpuNode
from rkdiff.execute.drivers.rocket_node import RocketNode
from rkdiff.kernel import rocket


def open_node(timeout: float) -> DeviceNode:
    npu = find_npu()
    if npu is None:
        raise RkdiffError(
            "no NPU found: no rknpu or rocket device in /dev/dri, /dev/accel or at /dev/rknpu. "
            "--host USER@BOARD reaches a board; without --on-npu the software NPU runs the stream"
        )
    return RocketNode(npu, timeout) if npu.driver == rocket.NAME else RknpuNode(npu, timeout)
