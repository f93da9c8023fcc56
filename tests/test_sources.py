import struct

import pytest

from rkdiff.capture import shipped
from rkdiff.capture.vendor.compile import compile_shape
from rkdiff.sources import SourceOptions, open_source
from rkdiff.util.paths import shipped as shipped_folder
from rkdiff.workload.shape import Shape


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "the file is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0a\nsize 9\n", "Git LFS pointer"),
        (b"\n\n<!DOCTYPE html>\n<html><title>Page not found</title>", "saved web page"),
        (b"404: Not Found", "saved error page"),
        (b"CYPTRKNN" + bytes(100), "encrypted"),
        (struct.pack("<4s4xQQ", b"RKNN", 0x1004, 8) + bytes(100), "RV1106"),
        (struct.pack("<4s4xQQ", b"RKNN", 6, 2**60) + bytes(100), "its header promises"),
        (b"Dear diary,\nnothing to report.\n", "no register stream"),
    ],
)
def test_a_file_is_refused_by_what_it_is(rkdiff, tmp_path, content, cause):
    (tmp_path / "model.rknn").write_bytes(content)
    done = rkdiff("diff", "open:c8_h5_w5_oc8_k1", tmp_path / "model.rknn")
    assert (done.status, done.out, done.err.count("\n"), done.err.count("model.rknn")) == (2, "", 1, 1)
    assert cause in done.err


def test_without_the_compiler_an_unshipped_shape_gives_the_command_to_run(rkdiff, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert rkdiff("diff", "c8_h5_w5_oc8_k1").status == 0
    done = rkdiff("diff", "vendor@2.2.0:c8_h5_w5_oc9_k1", "open:c8_h5_w5_oc9_k1")
    assert done.status == 2
    assert done.err.rstrip().endswith("run: rkdiff vendor install 2.2.0")
    done = rkdiff("run", "matmul_m32_k256_n128")
    assert (done.status, "without open: before the name" in " ".join(done.err.split())) == (2, True)
    assert rkdiff("run", "open:matmul_m32_k256_n128").status == 0


def test_all_core_shapes_are_shipped_in_little_room(shared):
    assert set(shipped.shipped_shapes()) >= set(map(Shape.parse, (shared / "shapes/core.txt").read_text().split()))
    assert sum(path.stat().st_size for path in shipped_folder("traces").glob("*.rktrace")) < 2_000_000


@pytest.mark.parametrize("shape", shipped.shipped_shapes()[::3], ids=str)
def test_a_shipped_trace_is_what_the_compiler_gives_for_any_seed(vendor, shape):
    kept, built = open_source(f"vendor:{shape}", SourceOptions(seed=5, all_schedules=True)), compile_shape(shape, 5)
    assert (kept.jobs, kept.buffers, kept.tensors) == (built.jobs, built.buffers, built.tensors)


def test_weights_that_miss_the_vendors_digest_are_not_passed_off_as_the_vendors(rkdiff, monkeypatch):
    monkeypatch.setattr(shipped, "_packed_weights", lambda *_: b"another packing")
    assert open_source("vendor:c8_h5_w5_oc8_k1").buffer("weights").data is None


@pytest.mark.parametrize("weights", ["", ', "weights": {"scale": 0.01}'])
def test_scales_from_a_file_reach_both_sides(rkdiff, vendor, tmp_path, weights):
    scales = tmp_path / "scales.json"
    scales.write_text(f'{{"input": {{"scale": 0.0125, "zero_point": 3}}{weights}}}')
    name = "c16_h9_w9_oc24_k3_bias_relu_int8"
    (given,) = open_source(f"vendor:{name}", SourceOptions(scales=scales)).tensors_of("input")
    assert (given.scales[0], given.zero_points[0]) == (pytest.approx(0.0125), 3)
    done = rkdiff("diff", name, "--scales", scales)
    assert (done.status, done.out.count("right on the software NPU")) == (0, 2), done.out
    assert "for int8 shapes" in rkdiff("diff", "c8_h5_w5_oc8_k1", "--scales", scales).err
