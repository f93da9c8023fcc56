"""No call reaches the machine's own nodes. The "machine" is a temporary folder: the real /dev is never named."""

import errno
import json
import os
import subprocess
import sys

import pytest

from rkdiff.util.c_compiler import build_c
from rkdiff.virtual.device import LIBRARY, LIBRARY_FLAGS, VirtualNpu
from rkdiff.virtual.sandbox import MACHINE_NODES, has_landlock, start_confined

OWN_FILES = ("dev/dri/card1", "dev/dri/card7", "dev/rknpu", "proc/rknpu/reset", "sys/class/drm/card7/uevent",
             "sys/devices/platform/soc/27700000.npu/uevent")  # fmt: skip
PRELUDE = """
import ctypes, glob, json, os, stat, sys
machine = sys.argv[1]
libc = ctypes.CDLL(None, use_errno=True)
def c(name, *arguments):
    if getattr(libc, name)(*[a.encode() if isinstance(a, str) else a for a in arguments]) == -1:
        raise OSError(ctypes.get_errno(), name)
def error(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except OSError as raised:
        return raised.errno
    return 0
"""


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    root = tmp_path_factory.mktemp("machine").resolve()
    for name in (*OWN_FILES, "dev/other", "home/file"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("own")
    (root / "dev/char").mkdir()
    (root / "dev/char/226:1").symlink_to("../dri/card1")
    (root / "home/dri").symlink_to(root / "dev/dri")
    (root / "home/loop").symlink_to("loop")
    return root


def state(machine):
    paths = [path for top in ("dev", "proc", "sys") for path in (machine / top).rglob("*")]
    return {path: (path.lstat().st_ctime_ns, path.lstat().st_mode) for path in paths}


@pytest.fixture
def run(machine):
    library = build_c(LIBRARY, None, (*LIBRARY_FLAGS, f'-DMACHINE_ROOT="{machine}"'))
    before = state(machine)

    def printed(code):
        with VirtualNpu(["rknpu"]) as npu:
            environment = os.environ | npu.environment() | {"LD_PRELOAD": str(library)}
            command = [sys.executable, "-S", "-c", PRELUDE + code, machine]
            return json.loads(subprocess.check_output(command, env=environment, cwd=machine / "home", timeout=60))

    yield printed
    assert state(machine) == before


def test_every_spelling_of_a_node_opens_the_virtual_one(run):
    code = """
dev, dri = os.open(machine + "/dev", os.O_RDONLY), os.open(machine + "/dev/dri", os.O_RDONLY)
spellings = [(machine + "/dev/dri/card1", None), (machine + "//dev/./dri//card1", None), ("../dev/dri/card1", None),
             (machine + "/dev/dri/../dri/card1", None), (machine + "/dev/char/226:1", None), ("dri/card1", None),
             ("dri/card1", dev), ("card1", dri), ("../dri/card1", dri), (f"/proc/self/fd/{dev}/dri/card1", None)]
numbers = [os.fstat(os.open(path, os.O_RDWR, dir_fd=at)).st_rdev for path, at in spellings]
numbers += [os.stat(path, dir_fd=at).st_rdev for path, at in spellings]
os.chdir(machine + "/dev/dri")
print(json.dumps([*numbers, os.fstat(os.open("card1", os.O_RDWR)).st_rdev]))
"""
    assert run(code) == [os.makedev(226, 1)] * 21


def test_the_machines_own_nodes_are_not_there(run):
    code = """
paths = [machine + name for name in ("/dev/dri/card7", "/dev/rknpu", "/proc/rknpu/reset", "/sys/class/drm/card7")]
paths.append(machine + "/sys/devices/platform/soc/27700000.npu/uevent")
calls = [os.stat, os.lstat, os.listxattr, lambda path: os.open(path, os.O_WRONLY), lambda path: os.chmod(path, 0o600),
         lambda path: os.chown(path, -1, -1), lambda path: os.truncate(path, 0), os.utime,
         lambda path: c("access", path, 0), lambda path: c("euidaccess", path, 0),
         lambda path: os.posix_spawn("/bin/true", ["true"], {}, file_actions=[(os.POSIX_SPAWN_OPEN, 0, path, 0, 0)])]
print(json.dumps([error(call, path) for path in paths for call in calls]))
"""
    assert set(run(code)) == {errno.ENOENT}


def test_nodes_can_be_neither_removed_nor_made(run):
    """libdrm, and with it the vendor's runtime, does both to a missing node when it runs as root."""
    code = """
dev, errors = os.open(machine + "/dev", os.O_RDONLY), []
for name in ("dri/card1", "dri/card7", "dri/card9", "dri", "accel", "rknpu"):
    path = f"{machine}/dev/{name}"
    errors += [error(call, path) for call in (os.unlink, os.rmdir, os.mkdir, os.mkfifo, os.mknod)]
    errors += [error(call, name, dir_fd=dev) for call in (os.unlink, os.rmdir, os.mkdir, os.mkfifo, os.mknod)]
    errors += [error(call, "file", path) for call in (os.rename, os.link, os.symlink)]
    errors += [error(call, path, "moved") for call in (os.rename, os.link)]
    errors += [error(c, "remove", path), error(c, "renameat2", dev, name, dev, "moved", 0)]
    errors += [error(c, "__xmknod", 0, path, stat.S_IFREG, ctypes.byref(ctypes.c_uint64()))]
print(json.dumps([errors, os.stat(machine + "/dev/dri/card1").st_rdev]))
"""
    errors, number = run(code)
    assert set(errors) == {errno.EPERM} and number == os.makedev(226, 1)


def test_listings_show_only_the_virtual_nodes(run):
    code = """
found, entries = (ctypes.c_size_t * 9)(), ctypes.c_void_p()
c("glob", machine + "/dev/dri/card*", 0, None, found)
names = ctypes.cast(found[1], ctypes.POINTER(ctypes.c_char_p))[: found[0]]
matches = [os.path.basename(name.decode()) for name in names]
count = libc.scandir((machine + "/sys/class/drm").encode(), ctypes.byref(entries), None, None)
print(json.dumps([matches, sorted(map(os.path.basename, glob.glob("dri/card*"))), count]))
"""
    assert run(code) == [["card0", "card1"], ["card0", "card1"], 6]


def test_other_paths_are_left_alone(run):
    code = """
os.mkdir("new"), os.mknod("new/a"), os.rename("new/a", "new/b"), os.symlink("../dri", "new/c"), os.unlink("new/b")
target = os.readlink("new/c")
os.unlink("new/c"), os.rmdir("new")
texts = [open(machine + path).read() for path in ("/dev/other", "/dev/dri/../other")]
print(json.dumps([target, texts, error(os.stat, "loop"), error(os.stat, "x/" * 3000), error(os.stat, "")]))
"""
    assert run(code) == ["../dri", ["own", "own"], errno.ELOOP, errno.ENAMETOOLONG, errno.ENOENT]


def test_a_program_that_bypasses_the_library_is_stopped_by_the_kernel(machine):
    """The code runs without the library, as a static program or a raw system call does."""
    if not has_landlock():
        pytest.skip("this kernel has no Landlock")
    code = """
nodes = [machine + name for name in ("/dev/dri/card1", "/dev/char/226:1", "/dev/rknpu")]
errors = [error(os.open, path, mode) for path in nodes for mode in (os.O_RDONLY, os.O_WRONLY)]
errors += [error(os.unlink, nodes[0]), error(os.rename, nodes[2], machine + "/home/moved")]
os.mkdir("inner"), os.rename("file", "inner/file"), os.rename("inner/file", "file"), os.rmdir("inner")
print(json.dumps([errors, open(machine + "/dev/other").read()]))
"""
    command, before = [sys.executable, "-S", "-c", PRELUDE + code, machine], state(machine)
    nodes = [machine / node.relative_to("/") for node in MACHINE_NODES]
    printed = start_confined(lambda: subprocess.check_output(command, cwd=machine / "home"), nodes)
    assert json.loads(printed) == [[errno.EACCES] * 8, "own"]
    assert state(machine) == before and (machine / "dev/rknpu").read_text() == "own"
