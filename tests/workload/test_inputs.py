import io

import numpy as np
import pytest

from rkdiff.errors import RkdiffError
from rkdiff.workload.input_arrays import write_arrays
from rkdiff.workload.input_spec import InputSpec, Pixels
from rkdiff.workload.inputs import read_calibration, read_inputs

PICTURE = InputSpec("picture", (1, 3, 4, 6))
MASK = InputSpec("in/mask:0", (1, 5))
VALUES = np.arange(72, dtype=np.float32).reshape(PICTURE.shape)


@pytest.fixture(autouse=True)
def in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def paint(name, colour):
    pytest.importorskip("PIL.Image").new("RGB", (20, 10), colour).save(name)


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def test_noise_follows_the_seed_and_differs_between_inputs():
    specs = [InputSpec("a", (64,)), InputSpec("b", (64,))]
    first, again, other = (read_inputs(specs, [], seed) for seed in (1, 1, 2))
    assert np.array_equal(first["a"], again["a"])
    assert not np.array_equal(first["a"], other["a"])
    assert not np.array_equal(first["a"], first["b"])


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_noise_fills_an_integer_range(dtype):
    values = read_inputs([InputSpec("x", (9000,), dtype, scale=0.1)], [])["x"]
    assert (values.dtype, len(np.unique(values))) == (dtype, 256)


@pytest.mark.parametrize(
    "saved",
    [
        VALUES,
        VALUES[0],
        VALUES.transpose(0, 2, 3, 1),
        VALUES.astype(">f8"),
        np.asfortranarray(VALUES),
        VALUES.astype(int),
    ],
)
def test_an_array_is_taken_as_people_save_it(saved):
    np.save("x.npy", saved)
    found = read_inputs([PICTURE], ["x.npy"])["picture"]
    assert found.dtype == np.float32
    assert np.array_equal(found, VALUES)


def test_named_files_go_first_and_the_others_fill_the_rest():
    np.save("x.npy", VALUES)
    np.save("m.npy", np.ones(5))
    found = read_inputs([PICTURE, MASK], ["m.npy", "picture=x.npy"])
    assert np.array_equal(found["picture"], VALUES)
    assert found[MASK.name].tolist() == [[1] * 5]


def test_an_npz_keeps_any_name(tmp_path):
    write_arrays(tmp_path / "all.npz", {"file": VALUES, MASK.name: np.full((1, 5), 2)})
    found = read_inputs([MASK, InputSpec("file", VALUES.shape)], ["all.npz"])
    assert np.array_equal(found["file"], VALUES)
    assert found[MASK.name].tolist() == [[2] * 5]


def test_floats_are_quantised_and_integers_are_not():
    spec = InputSpec("x", (3,), "int8", scale=0.5, zero_point=10)
    np.save("real.npy", [-1.0, 0.3, 900.0])
    np.save("raw.npy", [-1, 0, 100])
    assert read_inputs([spec], ["real.npy"])["x"].tolist() == [8, 11, 127]
    assert read_inputs([spec], ["raw.npy"])["x"].tolist() == [-1, 0, 100]


@pytest.mark.parametrize(
    ("spec", "pixels", "wanted"),
    [
        (PICTURE, Pixels(), [1, 0.2, 0]),
        (PICTURE, Pixels((55, 1, 0), (2,)), [100, 25, 0]),
        (InputSpec("picture", (2, 4, 6, 3), "int8", True, 0.1), Pixels(), [127, -77, -128]),
        (InputSpec("picture", (1, 4, 6, 3), "uint8", True, 0.5, 3), Pixels(std=(51,)), [13, 5, 3]),
    ],
)
def test_an_image_is_resized_and_normalised(spec, pixels, wanted):
    paint("x.png", (255, 51, 0))
    found = read_inputs([spec], ["x.png"], pixels=pixels)["picture"]
    assert (found.shape, found.dtype) == (spec.shape, spec.dtype)
    assert np.allclose(found if spec.channels_last else found.transpose(0, 2, 3, 1), wanted)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (npy(np.zeros((2, 2))), r"its shape is \(2, 2\)"),
        (npy(VALUES)[:-9], "cut short"),
        (npy(VALUES)[:20], "not a .npy"),
        (npy(VALUES * np.nan), "NaN"),
        (npy(np.array([{}])), "plain numbers"),
        (npy(VALUES).replace(b"(1, 3, 4, 6), }    ", b"(99999999999,), }  "), "the limit is"),
        (b"PK\x03\x04 and no more", "damaged"),
        (b"words", "not a .npy array, an .npz or an image"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_by_name(tmp_path, content, cause):
    pytest.importorskip("PIL")
    (tmp_path / "bad.npy").write_bytes(content)
    with pytest.raises(RkdiffError, match=f"^bad.npy: .*{cause}"):
        read_inputs([PICTURE], ["bad.npy"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_calibration_list_is_relative_to_itself(tmp_path, encoding):
    folder = tmp_path / "set"
    folder.mkdir()
    paint(folder / "a white one.png", "white")
    np.save(folder / "b.npy", VALUES)
    (folder / "dataset.txt").write_text("# samples\r\na white one.png\r\n\r\n./b.npy \r\n", encoding)
    for path in (folder / "dataset.txt", folder):
        assert [sample["picture"].max() for sample in read_calibration([path], [PICTURE])] == [1, 71]


def test_a_sample_has_a_file_for_each_input(tmp_path):
    np.save("x.npy", VALUES)
    np.save("m.npy", np.ones(5))
    listed = tmp_path / "dataset.txt"
    listed.write_text("x.npy m.npy\n")
    assert [list(sample) for sample in read_calibration([listed], [PICTURE, MASK])] == [["picture", MASK.name]]
    for text, cause in (("x.npy\n", "has none"), ("\n", "no calibration sample")):
        listed.write_text(text)
        with pytest.raises(RkdiffError, match=cause):
            read_calibration([listed], [PICTURE, MASK])
