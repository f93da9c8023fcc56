"""Ethos-U and Vivante streams, and the `.tflite` and `.pte` containers."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from random import Random

from fuzz.commands import CommandRunner
from fuzz.folders import files_of, mutate_within, packed_folder
from fuzz.mutations import in_place
from fuzz.samples import shared
from rkdiff.capture.pte import is_pte, read_pte
from rkdiff.capture.tflite import is_tflite, read_tflite
from rkdiff.capture.tflite_conv import onnx_of_tflite
from rkdiff.errors import RkdiffError
from tests.support.containers import ethosu_payload, ethosu_pte, ethosu_tflite

_COMMANDS = (
    "decode {input}", "decode {input} --state --html {page}", "decode {input} --emit", "decode {input} --json",
    "diff {input} {input}", "diff {other} {input} --json --html {page}", "inspect {input} --constants",
    "inspect {input} --json --html {page}", "inspect {input} {input} --markdown", "inspect {other} {input}",
)  # fmt: skip
_OTHER = ethosu_payload()


def seeds() -> Iterator[bytes]:
    yield from (ethosu_payload(), ethosu_pte(), ethosu_tflite())
    yield from map(packed_folder, shared("mesa/ethosu-conv", "mesa/etnaviv-conv"))
    yield from (path.read_bytes() for path in shared("mesa/*-two-convs/*.tflite", "mesa/board-*/*.tflite"))
    if find_spec("ethosu") and find_spec("ai_edge_litert"):
        from tests.support.vela import compile_all, models

        made = models()
        builds = {
            "a": (made["split"], "u55-128"),
            "b": (made["scalar"], "u65-256"),
            "c": (made["transposed"], "u85-256", "--cop-format=COP2"),
            "d": (made["broadcast"], "u85-128"),
        }
        yield made["separable"]
        with tempfile.TemporaryDirectory() as folder:
            yield from (build.path.read_bytes() for build in compile_all(Path(folder), builds).values())


def mutate(content: bytes, random: Random) -> bytes:
    return mutate_within(content, random, in_place)


def check(content: bytes, runner: CommandRunner) -> None:
    if is_tflite(content):
        read_tflite(content)
        with suppress(RkdiffError):
            onnx_of_tflite(content)
    elif is_pte(content):
        read_pte(content)
    elif not (files_of(content) or content.startswith(b"COP")):
        return
    runner.run(_COMMANDS, content, _OTHER)
