"""The calls that every DRM and accel node answers (include/uapi/drm/drm.h)."""

from __future__ import annotations

from ctypes import Structure, c_int32, c_uint32, c_uint64

from rkdiff.kernel.ioctl import TO_KERNEL, request_code

KIND = "d"
COMMAND_BASE = 0x40
"""A driver's own calls are numbered from here."""
CAP_PRIME = 5


class Version(Structure):
    _fields_ = (
        ("version_major", c_int32),
        ("version_minor", c_int32),
        ("version_patchlevel", c_int32),
        ("name_len", c_uint64),
        ("name", c_uint64),
        ("date_len", c_uint64),
        ("date", c_uint64),
        ("desc_len", c_uint64),
        ("desc", c_uint64),
    )


class Version32(Structure):
    _fields_ = tuple((name, c_uint32) for name, *_ in Version._fields_)


class Unique(Structure):
    _fields_ = (("unique_len", c_uint64), ("unique", c_uint64))


class Unique32(Structure):
    _fields_ = (("unique_len", c_uint32), ("unique", c_uint32))


FOR_32_BITS: dict[type[Structure], type[Structure]] = {Version: Version32, Unique: Unique32}
"""The structs that hold pointers, as a 32-bit program passes them. All others have one layout."""


class GemClose(Structure):
    _fields_ = (("handle", c_uint32), ("pad", c_uint32))


class GemFlink(Structure):
    _fields_ = (("handle", c_uint32), ("name", c_uint32))


class GemOpen(Structure):
    _fields_ = (("name", c_uint32), ("handle", c_uint32), ("size", c_uint64))


class GetCap(Structure):
    _fields_ = (("capability", c_uint64), ("value", c_uint64))


class PrimeHandle(Structure):
    _fields_ = (("handle", c_uint32), ("flags", c_uint32), ("fd", c_int32))


class DmaBufSync(Structure):
    """For a dma-buf's descriptor (include/uapi/linux/dma-buf.h). It starts the CPU's access, or with END ends it."""

    _fields_ = (("flags", c_uint64),)


DMA_BUF_SYNC = request_code("b", 0, DmaBufSync, TO_KERNEL)
DMA_BUF_READ, DMA_BUF_WRITE, DMA_BUF_END = 1, 2, 4

VERSION = request_code(KIND, 0x00, Version)
GET_UNIQUE = request_code(KIND, 0x01, Unique)
GEM_CLOSE = request_code(KIND, 0x09, GemClose, TO_KERNEL)
GEM_FLINK = request_code(KIND, 0x0A, GemFlink)
GEM_OPEN = request_code(KIND, 0x0B, GemOpen)
GET_CAP = request_code(KIND, 0x0C, GetCap)
PRIME_HANDLE_TO_FD = request_code(KIND, 0x2D, PrimeHandle)
PRIME_FD_TO_HANDLE = request_code(KIND, 0x2E, PrimeHandle)
