import ctypes
import os
import re
import subprocess
from pathlib import Path

import pytest

from rkdiff.kernel import drm, rknpu, rocket
from rkdiff.kernel.ioctl import Request, parse
from rkdiff.kernel.rknpu import Call

# Measured by compiling the kernels' headers: the C name, the size, and each field's offset.
LAYOUTS = {
    rknpu.Action: ("rknpu_action", 8, [0, 4]),
    rknpu.MemCreate: ("rknpu_mem_create", 48, [0, 4, 8, 16, 24, 32, 40, 44]),
    rknpu.OldMemCreate: ("rknpu_mem_create", 40, [0, 4, 8, 16, 24, 32]),
    rknpu.MemMap: ("rknpu_mem_map", 16, [0, 4, 8]),
    rknpu.MemDestroy: ("rknpu_mem_destroy", 16, [0, 4, 8]),
    rknpu.MemSync: ("rknpu_mem_sync", 32, [0, 4, 8, 16, 24]),
    rknpu.RknpuTask: ("rknpu_task", 40, [0, 4, 8, 12, 16, 20, 24, 28, 32]),
    rknpu.SubcoreTask: ("rknpu_subcore_task", 8, [0, 4]),
    rknpu.RknpuSubmit: ("rknpu_submit", 104, [0, 4, 8, 12, 16, 20, 24, 32, 36, 40, 48, 56, 60, 64]),
    rocket.CreateBo: ("drm_rocket_create_bo", 24, [0, 4, 8, 16]),
    rocket.PrepBo: ("drm_rocket_prep_bo", 16, [0, 4, 8]),
    rocket.FiniBo: ("drm_rocket_fini_bo", 8, [0, 4]),
    rocket.RocketTask: ("drm_rocket_task", 8, [0, 4]),
    rocket.RocketJob: ("drm_rocket_job", 40, [0, 8, 16, 24, 28, 32, 36]),
    rocket.RocketSubmit: ("drm_rocket_submit", 24, [0, 8, 12, 16]),
    drm.Version: ("drm_version", 64, [0, 4, 8, 16, 24, 32, 40, 48, 56]),
    drm.Unique: ("drm_unique", 16, [0, 8]),
    drm.GemClose: ("drm_gem_close", 8, [0, 4]),
    drm.GemFlink: ("drm_gem_flink", 8, [0, 4]),
    drm.GemOpen: ("drm_gem_open", 16, [0, 4, 8]),
    drm.GetCap: ("drm_get_cap", 16, [0, 8]),
    drm.PrimeHandle: ("drm_prime_handle", 12, [0, 4, 8]),
}
RKNPU_CODES = {
    Call.ACTION: (0xC0086440, 0xC0087200),
    Call.SUBMIT: (0xC0686441, 0xC0687201),
    Call.MEM_CREATE: (0xC0306442, 0xC0307202),
    Call.MEM_MAP: (0xC0106443, 0xC0107203),
    Call.MEM_DESTROY: (0xC0106444, 0xC0107204),
    Call.MEM_SYNC: (0xC0206445, 0xC0207205),
}
ROCKET_CODES = {"CREATE_BO": 0xC0186440, "SUBMIT": 0x40186441, "PREP_BO": 0x40106442, "FINI_BO": 0x40086443}
DRM_CODES = {
    "VERSION": 0xC0406400,
    "GET_UNIQUE": 0xC0106401,
    "GEM_CLOSE": 0x40086409,
    "GEM_FLINK": 0xC008640A,
    "GEM_OPEN": 0xC010640B,
    "GET_CAP": 0xC010640C,
    "PRIME_HANDLE_TO_FD": 0xC00C642D,
    "PRIME_FD_TO_HANDLE": 0xC00C642E,
}


@pytest.mark.parametrize("struct", LAYOUTS, ids=lambda struct: f"{struct.__module__}.{struct.__name__}")
def test_layout(struct):
    offsets = [getattr(struct, name).offset for name, _ in struct._fields_]
    assert (ctypes.sizeof(struct), offsets) == LAYOUTS[struct][1:]


def test_request_numbers():
    assert {call: (rknpu.code(call), rknpu.code(call, misc=True)) for call in Call} == RKNPU_CODES
    assert rknpu.code(Call.MEM_CREATE, argument=rknpu.OldMemCreate) == 0xC0286442
    assert {name: getattr(rocket, name) for name in ROCKET_CODES} == ROCKET_CODES
    assert {name: getattr(drm, name) for name in DRM_CODES} == DRM_CODES


def test_calls_are_known_in_both_flavours_and_sizes():
    assert {rknpu.call_of(code) for code in (0xC0306442, 0xC0286442, 0xC0307202, 0xC0287202)} == {Call.MEM_CREATE}
    assert [rknpu.call_of(code) for code in (drm.VERSION, 0xC0206446, 0x5401)] == [None] * 3


def test_an_old_argument_reads_as_a_new_one():
    argument = parse(rknpu.MemCreate, bytes(rknpu.OldMemCreate(size=5, sram_size=7)))
    assert (argument.size, argument.sram_size, argument.iommu_domain_id) == (5, 7, 0)


def test_three_cores_take_their_ranges_two_slots_on():
    slots = [rknpu.range_slots(mask) for mask in (0, 4, 3, 7)]
    assert slots == [{0: 0}, {2: 2}, {0: 0, 1: 1}, {0: 2, 1: 3, 2: 4}]


def test_the_submit_in_a_board_log(shared):
    log = next(shared.glob("board/*.ioctl.log")).read_text()
    code, size = re.search(r"SUBMIT #1 cmd=(\w+) size=(\d+)", log).groups()
    assert int(code, 16) == rknpu.code(Call.SUBMIT)
    assert Request.of(int(code, 16)).size == int(size)


def rknpu_claims(old):
    structs = [struct for struct in LAYOUTS if struct.__module__ == rknpu.__name__]
    structs.remove(rknpu.MemCreate if old else rknpu.OldMemCreate)
    values = {}
    for call in Call:
        argument = rknpu.OldMemCreate if old and call is Call.MEM_CREATE else None
        values[f"DRM_IOCTL_RKNPU_{call.name}"] = rknpu.code(call, False, argument)
        values[f"IOCTL_RKNPU_{call.name}"] = rknpu.code(call, True, argument)
    flags = [name for name in vars(rknpu) if name.startswith(("MEM_", "JOB_", "SYNC_")) and "IOVA" not in name]
    values |= {f"RKNPU_{name}".replace("_SYNC", "_MEM_SYNC"): getattr(rknpu, name) for name in flags}
    values |= {f"RKNPU_{act.name}": act.value for act in rknpu.Act if not (old and "DOMAIN" in act.name)}
    if not old:
        values["RKNPU_MEM_IOMMU_LIMIT_IOVA_ALIGNMENT"] = rknpu.MEM_LIMIT_IOVA_ALIGNMENT
    return structs, values | {"RKNPU_PC_DATA_EXTRA_AMOUNT": rknpu.CLOSING_WORDS}


def rocket_claims():
    structs = [struct for struct in LAYOUTS if struct.__module__ != rknpu.__name__]
    values = {f"DRM_IOCTL_ROCKET_{name}": code for name, code in ROCKET_CODES.items()}
    return structs, values | {f"DRM_IOCTL_{name}": code for name, code in DRM_CODES.items()}


@pytest.mark.opt_in
def test_against_the_kernels_own_headers(program, tmp_path):
    """RKDIFF_KERNEL_HEADERS: rknpu_ioctl.h of any version and rocket_accel.h, joined by colons. Needs libdrm-dev."""
    paths = os.environ.get("RKDIFF_KERNEL_HEADERS") or pytest.skip("RKDIFF_KERNEL_HEADERS is not set")
    (tmp_path / "drm").symlink_to("/usr/include/libdrm")
    for header in map(Path, paths.split(":")):
        text = header.read_text()
        structs, values = rocket_claims() if "drm_rocket_job" in text else rknpu_claims("iommu_domain_id" not in text)
        for struct in structs:
            name, size, offsets = LAYOUTS[struct]
            values[f"sizeof(struct {name})"] = size
            for (field, kind), offset in zip(struct._fields_, offsets, strict=True):
                if struct is rknpu.RknpuSubmit and "iommu_domain_id" not in text and offset in (32, 36, 48):
                    continue
                values[f"offsetof(struct {name}, {field})"] = offset
                values[f"sizeof(((struct {name} *)0)->{field})"] = ctypes.sizeof(kind)
        claims = [f'_Static_assert(({claim}) == {value}u, "{claim}");' for claim, value in values.items()]
        source = "\n".join(["#include <stddef.h>", f'#include "{header.resolve()}"', *claims])
        command = [program("cc"), "-fsyntax-only", f"-I{tmp_path}", f"-I{tmp_path}/drm", "-xc", "-"]
        done = subprocess.run(command, input=source, text=True, capture_output=True)
        assert done.returncode == 0, done.stderr
