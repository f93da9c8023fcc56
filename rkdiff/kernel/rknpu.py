"""Rockchip's rknpu driver (drivers/rknpu/include/rknpu_ioctl.h), as a DRM node and as /dev/rknpu."""

from __future__ import annotations

import re
from ctypes import Structure, c_int32, c_int64, c_uint32, c_uint64
from enum import IntEnum

from rkdiff.kernel import drm
from rkdiff.kernel.ioctl import Request, request_code

NAME = "rknpu"
MISC_NODE = "/dev/rknpu"
MISC_KIND = "r"
CORES = 3
"""The most that the driver serves."""
TWO_CORE_DIE = "rk3583"
"""An RK3588 without its last core."""
CORE_MASKS = (0b001, 0b010, 0b100, 0b011, 0b111)
"""The sets of cores that the driver can start together. With mask 0 it picks one core itself."""
TASKS_A_START = 4095
"""The driver starts the hardware again, from a descriptor, after this many tasks; on some chips, after more."""
RESTARTS_SINCE = (0, 9, 6)
"""Known to start the hardware again after TASKS_A_START tasks; 0.9.0 does not."""
CLOSING_WORDS = 4
"""What the driver adds to a descriptor's `regcfg_amount`."""

MEM_NON_CONTIGUOUS = 1 << 0
MEM_CACHEABLE = 1 << 1
MEM_KERNEL_MAPPING = 1 << 3
MEM_LIMIT_IOVA_ALIGNMENT = 1 << 10

SYNC_TO_DEVICE = 1 << 0
SYNC_FROM_DEVICE = 1 << 1

JOB_PC = 1 << 0
JOB_NONBLOCK = 1 << 1
JOB_PINGPONG = 1 << 2
JOB_FENCE_IN = 1 << 3
JOB_FENCE_OUT = 1 << 4


class Call(IntEnum):
    ACTION = 0
    SUBMIT = 1
    MEM_CREATE = 2
    MEM_MAP = 3
    MEM_DESTROY = 4
    MEM_SYNC = 5


class Act(IntEnum):
    """The values of `Action.flags` that the driver accepts on every chip."""

    GET_HW_VERSION = 0
    GET_DRV_VERSION = 1
    GET_FREQ = 2
    GET_VOLT = 4
    ACT_RESET = 6
    ACT_CLR_TOTAL_RW_AMOUNT = 13
    GET_DT_WR_AMOUNT = 14
    GET_DT_RD_AMOUNT = 15
    GET_WT_RD_AMOUNT = 16
    GET_TOTAL_RW_AMOUNT = 17
    GET_IOMMU_EN = 18
    SET_PROC_NICE = 19
    GET_TOTAL_SRAM_SIZE = 22
    GET_FREE_SRAM_SIZE = 23
    GET_IOMMU_DOMAIN_ID = 24
    SET_IOMMU_DOMAIN_ID = 25


class Action(Structure):
    _fields_ = (("flags", c_uint32), ("value", c_uint32))


_MEM_CREATE_FIELDS = (
    ("handle", c_uint32),
    ("flags", c_uint32),
    ("size", c_uint64),
    ("obj_addr", c_uint64),
    ("dma_addr", c_uint64),
    ("sram_size", c_uint64),
)


class OldMemCreate(Structure):
    """Before IOMMU domains. The size is part of the request number."""

    _fields_ = _MEM_CREATE_FIELDS


class MemCreate(Structure):
    _fields_ = (*_MEM_CREATE_FIELDS, ("iommu_domain_id", c_int32), ("core_mask", c_uint32))


class MemMap(Structure):
    _fields_ = (("handle", c_uint32), ("reserved", c_uint32), ("offset", c_uint64))


class MemDestroy(Structure):
    _fields_ = (("handle", c_uint32), ("reserved", c_uint32), ("obj_addr", c_uint64))


class MemSync(Structure):
    _fields_ = (
        ("flags", c_uint32),
        ("reserved", c_uint32),
        ("obj_addr", c_uint64),
        ("offset", c_uint64),
        ("size", c_uint64),
    )


class RknpuTask(Structure):
    _fields_ = (
        ("flags", c_uint32),
        ("op_idx", c_uint32),
        ("enable_mask", c_uint32),
        ("int_mask", c_uint32),
        ("int_clear", c_uint32),
        ("int_status", c_uint32),
        ("regcfg_amount", c_uint32),
        ("regcfg_offset", c_uint32),
        ("regcmd_addr", c_uint64),
    )


class SubcoreTask(Structure):
    _fields_ = (("task_start", c_uint32), ("task_number", c_uint32))


class RknpuSubmit(Structure):
    """Older headers have `regcfg_obj_addr` and `user_data` in place of `iommu_domain_id` and `hw_elapse_time`."""

    _fields_ = (
        ("flags", c_uint32),
        ("timeout", c_uint32),
        ("task_start", c_uint32),
        ("task_number", c_uint32),
        ("task_counter", c_uint32),
        ("priority", c_int32),
        ("task_obj_addr", c_uint64),
        ("iommu_domain_id", c_uint32),
        ("reserved", c_uint32),
        ("task_base_addr", c_uint64),
        ("hw_elapse_time", c_int64),
        ("core_mask", c_uint32),
        ("fence_fd", c_int32),
        ("subcore_task", SubcoreTask * 5),
    )


ARGUMENTS: dict[Call, type[Structure]] = {
    Call.ACTION: Action,
    Call.SUBMIT: RknpuSubmit,
    Call.MEM_CREATE: MemCreate,
    Call.MEM_MAP: MemMap,
    Call.MEM_DESTROY: MemDestroy,
    Call.MEM_SYNC: MemSync,
}


def code(call: Call, misc: bool = False, argument: type[Structure] | None = None) -> int:
    """The request number on a DRM node or, with `misc`, on /dev/rknpu."""
    kind, base = (MISC_KIND, 0) if misc else (drm.KIND, drm.COMMAND_BASE)
    return request_code(kind, base + call, argument or ARGUMENTS[call])


def call_of(request: int) -> Call | None:
    """The call behind a request number of either flavour and any struct size."""
    parts = Request.of(request)
    number = {MISC_KIND: parts.number, drm.KIND: parts.number - drm.COMMAND_BASE}.get(parts.kind, -1)
    return Call(number) if 0 <= number < len(Call) else None


def version_text(version: int) -> str:
    """GET_DRV_VERSION's 908 is 0.9.8."""
    return f"{version // 10000}.{version // 100 % 100}.{version % 100}"


def version_numbers(text: str) -> tuple[int, ...]:
    """0.9.8 as (0, 9, 8); empty for a text without a version."""
    found = re.search(r"\d+(\.\d+)+", text)
    return tuple(map(int, found[0].split("."))) if found else ()


def range_slots(core_mask: int) -> dict[int, int]:
    """For each core of a job, which of `subcore_task` the driver reads. Mask 0 gets core 0 on an idle NPU."""
    cores = [core for core in range(CORES) if (core_mask or 1) >> core & 1]
    return {core: core + 2 if len(cores) == CORES else core for core in cores}
