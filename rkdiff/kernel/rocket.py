"""Mainline Linux's rocket driver (include/uapi/drm/rocket_accel.h)."""

from __future__ import annotations

from ctypes import Structure, c_int64, c_uint32, c_uint64

from rkdiff.kernel import drm
from rkdiff.kernel.ioctl import TO_KERNEL, request_code

NAME = "rocket"
JOB_SECONDS = 0.5
"""After this long the driver resets the core and marks the job finished, with no error for the program."""
MAINLINE_CHIPS = ("rk3588",)
"""Other chips need patches."""
JOB_BATCHED = 1 << 0
"""In a patched driver: start the first task only, and let the NPU follow the links."""
BATCHES_SINCE = (1, 1, 0)
"""The DRM version by which the patches of gregordinary/rocket-userspace announce that. Mainline reports 0.0.0."""


class CreateBo(Structure):
    _fields_ = (("size", c_uint32), ("handle", c_uint32), ("dma_address", c_uint64), ("offset", c_uint64))


class PrepBo(Structure):
    """`timeout_ns` is a time on CLOCK_MONOTONIC, not a duration."""

    _fields_ = (("handle", c_uint32), ("reserved", c_uint32), ("timeout_ns", c_int64))


class FiniBo(Structure):
    _fields_ = (("handle", c_uint32), ("reserved", c_uint32))


class RocketTask(Structure):
    """`regcmd_count` includes the closing words."""

    _fields_ = (("regcmd", c_uint32), ("regcmd_count", c_uint32))


class RocketJob(Structure):
    _fields_ = (
        ("tasks", c_uint64),
        ("in_bo_handles", c_uint64),
        ("out_bo_handles", c_uint64),
        ("task_count", c_uint32),
        ("task_struct_size", c_uint32),
        ("in_bo_handle_count", c_uint32),
        ("out_bo_handle_count", c_uint32),
    )


class FlaggedRocketJob(Structure):
    """With the fields that the patched driver appends. Its other flags only say which interrupt to wait for."""

    _fields_ = (*RocketJob._fields_, ("flags", c_uint32), ("reserved", c_uint32))


class RocketSubmit(Structure):
    _fields_ = (("jobs", c_uint64), ("job_count", c_uint32), ("job_struct_size", c_uint32), ("reserved", c_uint64))


CREATE_BO = request_code(drm.KIND, drm.COMMAND_BASE + 0, CreateBo)
SUBMIT = request_code(drm.KIND, drm.COMMAND_BASE + 1, RocketSubmit, TO_KERNEL)
PREP_BO = request_code(drm.KIND, drm.COMMAND_BASE + 2, PrepBo, TO_KERNEL)
FINI_BO = request_code(drm.KIND, drm.COMMAND_BASE + 3, FiniBo, TO_KERNEL)
