"""The virtual NPU as whole programs meet it."""

import ctypes.util
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from rkdiff.capture.live.invocation import find_invocation
from rkdiff.errors import RkdiffError
from rkdiff.util.c_compiler import CROSS_TRIPLES, build_c
from rkdiff.virtual.device import VirtualNpu
from tests.support.virtual_npu import ROOT, python_on, run_on

PROBE = ROOT / "tests/support/probe_npu.c"
PRELUDE = """
import fcntl, mmap, os, sys
from rkdiff.kernel import drm, rocket
def create(fd, size=4096):
    argument = rocket.CreateBo(size)
    fcntl.ioctl(fd, rocket.CREATE_BO, argument)
    return argument
fd = os.open("/dev/accel/accel0", os.O_RDWR)
"""


@pytest.fixture
def npu():
    with VirtualNpu() as device:
        yield device


@pytest.mark.parametrize("flag", ["-D_FORTIFY_SOURCE=2", "-fsanitize=address"])
def test_a_c_program_finds_the_device(npu, flag):
    assert run_on(npu, build_c(PROBE, flags=[flag])).stdout == "261:0 rocket x\n"


@pytest.mark.parametrize(
    ("machine", "flags"),
    [("aarch64", ""), ("arm", "-D_FILE_OFFSET_BITS=64"), ("arm", "-D_FILE_OFFSET_BITS=64 -D_TIME_BITS=64")],
)
def test_an_arm_program_finds_it_under_qemu(npu, program, machine, flags):
    program(f"{CROSS_TRIPLES[machine]}-gcc"), program(f"qemu-{machine}")
    invocation = find_invocation([str(build_c(PROBE, machine, flags.split()))])
    done = subprocess.run(invocation.arguments(npu.environment(machine)), capture_output=True, text=True)
    assert done.stdout == "261:0 rocket x\n"


def test_the_nodes_are_found_through_sysfs_classes(npu):
    code = """
import glob, os
for entry in sorted(glob.glob("/sys/class/drm/card*") + glob.glob("/sys/class/accel/*")):
    parent, driver = os.path.realpath(entry + "/device"), entry + "/device/driver"
    driver = os.path.basename(os.readlink(driver)) if os.path.exists(driver) else None
    print(open(entry + "/dev").read().strip(), parent, driver, open(entry + "/device/uevent").readline().strip())
print(*sorted(os.listdir("/sys/bus/platform/drivers/rocket")))
"""
    assert python_on(npu, code).splitlines() == [
        "261:0 /sys/devices/platform/rknn None MODALIAS=platform:rknn",
        "226:0 /sys/devices/platform/display-subsystem rockchip-drm DRIVER=rockchip-drm",
        "226:1 /sys/devices/platform/fdab0000.npu RKNPU DRIVER=RKNPU",
        "fdab0000.npu fdac0000.npu fdad0000.npu",
    ]


def test_only_the_chosen_drivers_nodes_exist():
    with VirtualNpu(["rknpu"]) as npu:
        listed = run_on(npu, "ls", "-l", "/dev/dri/card1", "/dev/accel", "/dev/rknpu")
    assert listed.stdout.startswith("crw")
    assert len(listed.stderr.splitlines()) == 2


def test_libdrm_lists_and_names_the_device(npu):
    library = ctypes.util.find_library("drm") or pytest.skip("libdrm is not installed")
    code = """
import ctypes, os, sys
drm = ctypes.CDLL(sys.argv[1])
drm.drmGetRenderDeviceNameFromFd.restype = ctypes.c_char_p
fd, device = drm.drmOpenWithType(b"rknpu", None, 0), ctypes.c_void_p()
print(drm.drmGetDevices2(0, None, 0), drm.drmGetDevice2(fd, 0, ctypes.byref(device)), os.minor(os.fstat(fd).st_rdev))
print(drm.drmGetRenderDeviceNameFromFd(fd).decode())
"""
    assert python_on(npu, code, library) == "2 0 1\n/dev/dri/renderD129"


def test_functions_that_are_taken_from_the_c_librarys_handle_reach_it_too(npu):
    code = """
import ctypes
libc, made = ctypes.CDLL("libc.so.6"), create(fd)
libc.mmap.restype = ctypes.c_ssize_t
address = libc.mmap(None, 4096, mmap.PROT_READ, mmap.MAP_SHARED, fd, ctypes.c_long(made.offset))
print(address != -1, libc.open(b"/dev/accel/accel0", os.O_RDWR) > 0, libc.abs(-3), hasattr(libc, "absent"))
"""
    assert python_on(npu, PRELUDE + code) == "True True 3 False"


def test_threads_and_forks_share_a_descriptor(npu):
    code = """
from concurrent.futures import ThreadPoolExecutor
def fill(number):
    made = create(os.dup(fd) if number % 2 else fd, 4096 * number)
    return made.size == 4096 * number and made.handle
child = os.fork()
with ThreadPoolExecutor(8) as pool:
    handles = set(pool.map(fill, range(1, 101)))
right = len(handles - {False}) == 100
if not child:
    os._exit(not right)
print(right, os.wait()[1], create(fd).handle)
"""
    assert python_on(npu, PRELUDE + code) == "True 0 201"


def test_buffers_last_until_the_last_close_even_across_exec(npu):
    code = """
made = create(fd)
mmap.mmap(fd, 4, offset=made.offset)[:] = b"kept"
os.dup2(fd, 9)
os.close(fd)
print(made.offset, flush=True)
os.execv(sys.executable, [sys.executable, "-c", f"import mmap; print(mmap.mmap(9, 4, offset={made.offset})[:])"])
"""
    offset, content = python_on(npu, PRELUDE + code).split()
    assert content == "b'kept'"
    python_on(npu, PRELUDE + "create(fd)")
    assert npu.memory_at(int(offset)) is None


def test_more_buffers_than_the_usual_limit_on_open_files():
    code = f"""
import resource
from rkdiff.virtual.device import VirtualNpu
from tests.support.virtual_npu import python_on
resource.setrlimit(resource.RLIMIT_NOFILE, (128, 1024))
with VirtualNpu() as npu:
    print(python_on(npu, {PRELUDE + "print([create(fd).handle for _ in range(200)][-1])"!r}))
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "200\n"


def test_a_program_that_is_killed_in_a_call_harms_nothing():
    with VirtualNpu(after=lambda event: (child.kill(), child.wait())) as npu:
        code = """
from tests.support.submits import RocketConvolution
from tests.support.virtual_npu import Program
import ctypes
RocketConvolution(Program(None, ctypes.CDLL(None, use_errno=True))).submit()
"""
        child = subprocess.Popen([sys.executable, "-c", code], env={**os.environ, **npu.environment()}, cwd=ROOT)
        assert child.wait() == -9
        assert python_on(npu, PRELUDE + "print(create(fd).handle)") == "1"


def test_a_program_that_outlives_the_device_gets_an_error():
    code = PRELUDE + "print(flush=True); input(); create(fd)"
    with VirtualNpu() as npu:
        environment = {**os.environ, **npu.environment()}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        child = subprocess.Popen([sys.executable, "-c", code], env=environment, **pipes)
        child.stdout.readline()
    assert b"No such device" in child.communicate(b"\n")[1]
    assert not os.path.exists(environment["RKDIFF_VIRTUAL_NPU"])


def test_awkward_cache_and_temporary_folders(tmp_path, monkeypatch):
    awkward = tmp_path / ("a b:c," + "d" * 100)
    awkward.mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", str(awkward))
    monkeypatch.setattr(tempfile, "tempdir", str(awkward))
    with VirtualNpu() as npu:
        assert python_on(npu, PRELUDE + "print(create(fd).handle)") == "1"


def test_an_unknown_driver_is_refused():
    with pytest.raises(RkdiffError, match="no virtual driver 'gpu'; there are rknpu, rknpu-misc, rocket"):
        VirtualNpu(["gpu"])


def test_a_missing_compiler_is_named(tmp_path, monkeypatch):
    source = tmp_path / "new.c"
    source.write_text("int main(void) { return 0; }")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)
    with pytest.raises(RkdiffError, match=r"new\.c: building it needs a C compiler .*apt install gcc"):
        build_c(source)
    other = "x86_64" if platform.machine() == "aarch64" else "aarch64"
    with pytest.raises(RkdiffError, match=f"needs {other}-linux-gnu-gcc"):
        build_c(source, other)


def test_builds_are_cached_by_content_and_a_failed_one_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    source = tmp_path / "status.c"
    source.write_text("int main(void) { return 3; }")
    built = build_c(source)
    assert subprocess.run([built]).returncode == 3
    assert build_c(source).stat().st_ino == built.stat().st_ino
    source.write_text("not C")
    with pytest.raises(RkdiffError, match="could not build it"):
        build_c(source)
    assert list(Path(built).parent.iterdir()) == [built]
