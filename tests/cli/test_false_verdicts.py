"""Inputs on which `diff` and `run` once gave a verdict that was too good, or the wrong reason."""

import json
import shlex
import sys
from dataclasses import replace

import numpy as np
import pytest

from rkdiff.emit.generate import generate, generate_model
from rkdiff.hardware.words import MARKER_TARGET, hex_words
from rkdiff.workload.shape import Shape
from tests.support.faults import changed, saved, stream, with_words

NAME = "c16_h9_w9_oc16_k3"


def diffed(rkdiff, *arguments):
    done = rkdiff("diff", "--json", *arguments)
    return done.status, json.loads(done.out)


def as_hex(trace, path):
    path.write_text("\n".join(hex_words(trace.tasks[0].commands)))
    return path


@pytest.mark.parametrize(
    ("name", "role", "change", "words"),
    [
        ("c16_h9_w9_oc48_k3_p1_bias_relu", "bias", lambda data: bytes(len(data)), "the bias is missing or all zero"),
        ("c32_h12_w12_oc64_k3_bias_int8", "weights", lambda data: data[::-1], "its weights"),
    ],
)
def test_a_program_with_one_wrong_operand_is_wrong(rkdiff, program, tmp_path, name, role, change, words):
    program("gdb"), program("cc")
    buffers = (replace(each, data=change(each.data)) if each.role == role else each for each in stream(name).buffers)
    path = saved(replace(stream(name), buffers=tuple(buffers)), tmp_path)
    line = f"{shlex.join([sys.executable, '-m', 'rkdiff', 'run', '--on-npu', str(path)])}; true"
    status, result = diffed(rkdiff, f"open:{name}", "--virtual", "rocket", "--", "sh", "-c", line)
    assert (status, result["identical"], result["status"]) == (1, False, "wrong")
    assert words in result["verdict"].split(". ")[0]


def test_two_ops_in_another_order_are_not_identical(rkdiff, tmp_path):
    pytest.importorskip("onnx")
    from tests.support.networks import Graph

    graph = Graph(input=(1, 16, 8, 8))
    good = generate_model(graph.finish(graph.conv(graph.conv("input", 16, 16, 3), 16, 16)))
    swapped = replace(good, jobs=(replace(good.jobs[0], tasks=good.tasks[::-1]),))
    status, result = diffed(rkdiff, saved(good, tmp_path, "a"), saved(swapped, tmp_path, "b"), "--no-run")
    assert (status, result["identical"]) == (1, False)
    assert any(remark["message"].startswith("Two ops run in another order") for remark in result["remarks"])


def test_a_task_on_another_core_is_not_identical(rkdiff, tmp_path):
    name = "c32_h16_w16_oc64_k3"
    good = generate(Shape.parse(name), cores=2)
    first = next(number for number, task in enumerate(good.tasks) if task.core)
    tasks = (replace(task, core=0) if number == first else task for number, task in enumerate(good.tasks))
    moved = saved(replace(good, jobs=(replace(good.jobs[0], tasks=tuple(tasks)),)), tmp_path)
    status, result = diffed(rkdiff, "--cores", 2, f"open:{name}", moved)
    assert (status, result["identical"], "runs on another core" in result["verdict"]) == (1, False, True)


@pytest.mark.parametrize(
    ("part", "value", "words"),
    [("target", 0, "The marker word is missing in B"), ("value", 5, "The marker words have other values")],
)
def test_a_changed_marker_word_is_named(rkdiff, tmp_path, part, value, words):
    def change(all_words):
        all_words[part][all_words["target"] == MARKER_TARGET] = value
        return all_words

    files = as_hex(stream(NAME), tmp_path / "a.hex"), as_hex(with_words(stream(NAME), 0, change), tmp_path / "b.hex")
    status, result = diffed(rkdiff, *files)
    assert (status, words in result["verdict"]) == (1, True), result["verdict"]


def test_a_changed_filler_word_is_not_identical(rkdiff, tmp_path):
    def change(words):
        words["value"][np.flatnonzero(words["target"] == 0)[0]] = 5
        return words

    status, result = diffed(rkdiff, f"open:{NAME}", saved(with_words(stream(NAME), 0, change), tmp_path), "--no-run")
    assert (status, "A filler word has another value" in result["verdict"]) == (1, True)


def test_a_field_that_is_not_modelled_is_never_without_effect(rkdiff, tmp_path):
    bad = changed(changed(stream(NAME), "CNA_FC_DATA_SIZE0.DMA_WIDTH", 0), "CNA_DMA_CON0.DATA_BURST_LEN", 7)
    status, result = diffed(rkdiff, f"open:{NAME}", as_hex(bad, tmp_path / "b.txt"), "--or-right")
    assert (status, [found["rank"] for found in result["differences"]]) == (1, ["risky on hardware"] * 2)


@pytest.mark.parametrize(("value", "count"), [(6e4, "some"), (1e6, "all")])
def test_values_past_the_range_of_fp16_are_said_to_be_so(rkdiff, tmp_path, value, count):
    np.save(tmp_path / "x.npy", np.full((1, 16, 9, 9), value, np.float32))
    done = rkdiff("run", f"open:{NAME}", "--input", tmp_path / "x.npy", "--json")
    (run,) = json.loads(done.out)["runs"]
    assert (done.status, run["status"]) == (1, "out of range")
    assert (run["out_of_range_values"] == run["values"]) == (count == "all")


def test_16_bit_and_float_images_give_the_result_of_the_8_bit_one(rkdiff, tmp_path):
    image = pytest.importorskip("PIL.Image")
    grey = np.arange(96).reshape(8, 12) * 2
    forms = {"8.png": grey.astype(np.uint8), "16.png": (grey * 257).astype(np.uint16), "f.tiff": np.float32(grey / 255)}
    results = []
    for name, pixels in forms.items():
        image.fromarray(pixels).save(tmp_path / name)
        assert rkdiff("run", "open:c3_h8_w12_oc8_k1", "--input", tmp_path / name, "-o", tmp_path / "y.npy").status == 0
        results.append(np.load(tmp_path / "y.npy"))
    np.testing.assert_allclose(results[1:], [results[0]] * 2, atol=0.002)
    assert np.ptp(results[0][0, 0]) > 0.01
