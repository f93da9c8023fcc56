"""Each harness still runs, without atheris, on its first seeds and on seeded changes of them."""

from contextlib import suppress
from importlib import import_module
from itertools import islice
from random import Random

import pytest

from fuzz import HARNESSES
from fuzz.commands import CommandRunner, fuzzing
from rkdiff.errors import RkdiffError

SEEDS = {"rknn": 1, "chips": 3}
"""Further seeds of these take a compiler."""


@pytest.mark.parametrize("name", HARNESSES)
def test_a_harness_accepts_its_seeds_and_survives_changes(name, tmp_path):
    if name in ("chips", "models", "settings"):
        pytest.importorskip("yaml" if name == "settings" else "onnx")
    harness, random, runner = import_module(f"fuzz.{name}"), Random(0), CommandRunner(tmp_path)
    seeds = list(islice(harness.seeds(), SEEDS.get(name, 4)))
    changed = [harness.mutate(random.choice(seeds), random) for _ in range(20)]
    with fuzzing():
        for seed in seeds:
            harness.check(seed, runner)
        for content in changed:
            with suppress(RkdiffError):
                harness.check(content, runner)
    assert len(set(changed) - set(seeds)) > 10


def test_what_a_command_raises_comes_out_of_the_runner(tmp_path, monkeypatch):
    monkeypatch.setattr("rkdiff.cli.lint.open_source", lambda *_: [][0])
    with pytest.raises(IndexError):
        CommandRunner(tmp_path).run(["lint {input}"], b"text")
