"""Input past a limit, or with a size that it only claims, is refused by a child that has little memory and time."""

import io
import os
import struct
import subprocess
import sys
import zipfile
import zlib
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from rkdiff.decode.edit import Edit, with_edits
from rkdiff.emit.generate import generate
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.trace.storage import encode_trace
from rkdiff.util import limits
from rkdiff.workload.shape import Shape
from tests.support.containers import ethosu_payload, ethosu_pte, ethosu_tflite, rknn_model
from tests.support.dump_forms import command_buffer

SHAPE = "c8_h4_w4_oc8_k1"
DECODE, INSPECT = "decode FILE", "inspect FILE"
FEED, WITH_SCHEMA = f"run open:{SHAPE} --input FILE", f"decode open:{SHAPE} --schema FILE"
CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (900 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from rkdiff.cli.main import main
main()
"""
ZEROS = bytes(limits.MIB)
CLAIM = 2**31 - 1


def capped(command, path=None):
    arguments = [str(path) if word == "FILE" else word for word in command.split()]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return subprocess.run([sys.executable, "-c", CAPPED, *arguments], capture_output=True, text=True, env=environment)


def assert_refused(done, *causes):
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    (line,) = done.stderr.splitlines()
    assert all(cause in line for cause in causes), line


def deflated(start, mebibytes):
    """A raw deflate stream of `start` and then zeros, made without compressing them all."""
    packer = zlib.compressobj(wbits=-15)
    head, block = (packer.compress(part) + packer.flush(zlib.Z_FULL_FLUSH) for part in (start, ZEROS))
    return head + block * mebibytes + packer.flush()


def trace_bomb():
    return b"rkdiff trace 1\n\x1f\x8b\x08" + bytes(7) + deflated(b"", limits.UNPACKED_BYTES // limits.MIB + 1)


def trace_file(packed):
    packer = zlib.compressobj(1, wbits=31)
    return b"rkdiff trace 1\n" + packer.compress(packed) + packer.flush()


def trace_of_tasks(jobs, tasks):
    job = msgspec.Raw(msgspec.msgpack.encode({"tasks": [{"commands": b""}] * tasks}))
    return trace_file(msgspec.msgpack.encode({"origin": {}, "jobs": [job] * jobs}))


def trace_with(part, **changes):
    trace = generate(Shape.parse(SHAPE))
    first, *rest = getattr(trace, part)
    return encode_trace(replace(trace, **{part: (replace(first, **changes), *rest)}))


def npy_header(shape):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
    return file.getvalue()


def npz_bomb(start, mebibytes):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("input.npy", deflated(start, mebibytes))
        (member,) = archive.infolist()
        member.compress_type, member.file_size = zipfile.ZIP_DEFLATED, len(start) + mebibytes * limits.MIB
    return file.getvalue()


def npz_of_bzip2():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("input.npy", npy_header((1, 8, 4, 4)) + ZEROS)
    return file.getvalue()


def lengthened(content, vector):
    """With a false length in front of one vector of 32-bit numbers."""
    old = struct.pack(f"<{len(vector) + 1}I", len(vector), *vector)
    assert old in content
    return content.replace(old, struct.pack("<I", CLAIM) + old[4:], 1)


def entities(declarations):
    return f'<!DOCTYPE d [{declarations}]><database><domain name="A"><doc>&e9;</doc></domain></database>'.encode()


def arrays_of_registers(length):
    arrays = f'<array name="A" length="{length}" stride="4">' * 2
    return (
        f'<database><domain name="D">{arrays}<reg32 name="R" offset="0"/></array></array></domain></database>'.encode()
    )


LAUGHS = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
FILES = {
    "trace bomb": (trace_bomb, DECODE, "unpacked size"),
    "trace of many tasks": (lambda: trace_of_tasks(1, limits.TASKS + 1), DECODE, "number of tasks"),
    "trace of many jobs of tasks": (lambda: trace_of_tasks(100, limits.TASKS // 10), DECODE, "number of tasks"),
    "trace of many jobs": (lambda: trace_of_tasks(limits.TASKS + 1, 0), DECODE, "number of jobs"),
    "trace claims a list": (lambda: trace_file(b"\x81\xa5notes\xdd\xff\xff\xff\xff"), DECODE, "damaged"),
    "trace claims a tensor": (lambda: trace_with("tensors", shape=(1, 8, 2**15, 2**15)), "run FILE", "size in bytes"),
    "trace claims a buffer": (lambda: trace_with("buffers", size=2**40), "run FILE", "extent of buffer"),
    "rknn claims its size": (lambda: b"RKNN" + struct.pack("<4xQQ40x", 6, 2**60), DECODE, "header promises"),
    "rknn claims a vector": (lambda: lengthened(rknn_model(), [1, 8, 4, 4]), DECODE, "points outside"),
    "rknn claims a buffer": (lambda: rknn_model(input={12: CLAIM}), "run FILE", "size in bytes of tensor"),
    "rknn claims a tensor": (lambda: rknn_model(input={4: [1, 8, CLAIM, 4]}), "run FILE", "size in bytes of tensor"),
    "rknn claims words": (lambda: rknn_model(words=CLAIM), DECODE, "number of command words"),
    "rknn claims tasks": (lambda: rknn_model(op={10: [CLAIM]}), DECODE, "tasks that its table lacks"),
    "rknn of one task over and over": (lambda: rknn_model(tasks=200_000), DECODE, "far more words"),
    "rknn of many tasks": (lambda: rknn_model(tasks=limits.TASKS + 1), DECODE, "number of tasks"),
    "rknn of one op over and over": (
        lambda: rknn_model(graph={1: [{2: "x" * limits.MIB}] * 2000}), DECODE, "far more content"
    ),
    "tflite claims a vector": (lambda: lengthened(ethosu_tflite(), [1, 4]), INSPECT, "points outside"),
    "tflite claims constants": (lambda: ethosu_tflite(constants={1: 8, 2: 2**60}), INSPECT, "points outside"),
    "tflite claims scratch": (lambda: ethosu_tflite(CLAIM), DECODE, "scratch memory"),
    "pte claims a vector": (lambda: lengthened(ethosu_pte(), [1, 4]), INSPECT, "points outside"),
    "pte claims a segment": (lambda: ethosu_pte(root={4: [{1: 2**60}]}), INSPECT, "points outside"),
    "pte claims scratch": (lambda: ethosu_pte(CLAIM), DECODE, "scratch memory"),
    "Ethos-U stream of many tasks": (
        lambda: ethosu_payload(["NPU_OP_CONV"] * (limits.TASKS + 1)), DECODE, "number of tasks"
    ),
    "npy past the limit": (lambda: npy_header((CLAIM, CLAIM)), FEED, "size in bytes"),
    "npy claims its size": (lambda: npy_header((1, 8, 4, 4)), FEED, "cut short"),
    "npy hides its size behind an empty axis": (lambda: npy_header((0, 2**62, 2**62)), FEED, "size in bytes"),
    "npz bomb past the limit": (lambda: npz_bomb(npy_header((2**29,)), 2048), FEED, "size in bytes"),
    "npz bomb within the limit": (lambda: npz_bomb(npy_header((2**28,)), 1024), FEED, "but the input"),
    "npz bomb in the header": (lambda: npz_bomb(b"\x93NUMPY\2\0\0\0\0\x7f", 2040), FEED, "not a .npy"),
    "npz that cannot be unpacked in pieces": (npz_of_bzip2, FEED, "compressed in a way"),
    "XML entities that multiply": (lambda: entities(LAUGHS), WITH_SCHEMA, "entit"),
    "XML entity of a file": (lambda: entities('<!ENTITY e9 SYSTEM "input">'), WITH_SCHEMA, "entities"),
    "XML arrays": (lambda: arrays_of_registers(100_000), WITH_SCHEMA, "number of registers"),
}  # fmt: skip


@pytest.mark.parametrize("case", FILES)
def test_a_small_file_cannot_claim_much(case, tmp_path):
    make, command, cause = FILES[case]
    (tmp_path / "input").write_bytes(make())
    assert_refused(capped(command, tmp_path / "input"), str(tmp_path / "input"), cause)


@pytest.mark.parametrize(
    ("command", "limit"),
    [(DECODE, limits.FILE_BYTES), ("explain FILE", limits.TEXT_BYTES), (WITH_SCHEMA, 16 * limits.MIB)],
)
def test_a_file_past_its_limit_is_not_read(command, limit, tmp_path):
    with open(tmp_path / "sparse", "wb") as file:
        file.truncate(limit + 1)
    assert_refused(capped(command, tmp_path / "sparse"), "sparse", f"the limit is {limit:,}")


def test_an_endless_pipe_is_refused():
    assert_refused(capped(DECODE, "/dev/zero"), f"the limit is {limits.TEXT_BYTES:,}")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("open:c8_h999999999_w8_oc8_k1", "size in bytes of its padded input"),
        ("vendor:c8_h999999999_w8_oc8_k1", "size in bytes of its padded input"),
        ("open:c1_h1_w1_oc1_k1_p99999999_s99999999", "size in bytes of its padded input"),
        ("open:c99999_h1_w1_oc99999_k1", "size in bytes of its weights"),
        ("open:c1_h999_w999_oc9999_k1", "size in bytes of its output"),
        ("open:b99999999_c1_h1_w1_oc1_k1", "batch"),
        ("open:b900000_c64_h1_w1_oc64_wic16_k1", "number of tasks"),
    ],
)
def test_a_shape_cannot_claim_much(source, cause):
    assert_refused(capped(f"decode {source}"), cause, "the limit is")


@pytest.mark.parametrize(("command", "as_dump"), [("run FILE", False), ("lint FILE", False), ("lint FILE", True)])
def test_a_chain_that_loops_is_a_faulty_stream_and_no_hang(command, as_dump, tmp_path):
    trace = generate(Shape.parse(f"b4_{SHAPE}"))
    link = schema_of().field("PC_BASE_ADDRESS.PC_SOURCE_ADDR")
    looped = with_edits(trace, [Edit(2, link, trace.tasks[1].offset >> link.shift)])
    (tmp_path / "input").write_bytes(command_buffer(looped).tobytes() if as_dump else encode_trace(looped))
    done = capped(command, tmp_path / "input")
    assert (done.returncode, done.stderr) == (1, "")
    assert "task 2, PC_BASE_ADDRESS.PC_SOURCE_ADDR" in " ".join(done.stdout.split())
