"""ResNet-18 with learned weights, from a saved trace through both simulated kernel drivers.

`--peer photos=FOLDER` names the pictures. The first three also calibrate the int8 builds.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.harness import Figure, Options, Unavailable
from benchmarks.networks import learned_weights
from rkdiff.sources import SourceOptions, open_source
from rkdiff.trace.storage import save_trace
from rkdiff.virtual.device import VirtualNpu
from tests.support import networks

_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_CLASSIFY = """
import sys
sys.modules.update(onnx=None, onnxruntime=None, PIL=None, pandas=None)  # Only the base install may be used.
import numpy as np
from rkdiff.execute.drivers import open_board
from rkdiff.execute.runner import run_trace
from rkdiff.sources import open_source
trace, device = open_source(sys.argv[1]), open_board()
for photo in np.load(sys.argv[2]):
    (output,) = run_trace(trace, device, [photo]).values()
    print(output.values.argmax())
"""


def measure(options: Options) -> Iterator[Figure]:
    if "photos" not in options.peers:
        raise Unavailable("it needs --peer photos=FOLDER")
    photos = [_normalised(path) for path in sorted(options.peers["photos"].iterdir())[: 2 if options.quick else None]]
    model = networks.resnet18(state=learned_weights())
    peer = networks.cpu_session(model)
    expected = [int(peer.run(None, {"input": photo})[0].argmax()) for photo in photos]
    with tempfile.TemporaryDirectory() as name:
        source, saved, inputs = (Path(name, file) for file in ("resnet18.onnx", "saved.rktrace", "photos.npy"))
        source.write_bytes(model)
        np.save(inputs, np.stack(photos))
        for compiler, kind in product(("vendor", "open"), ("fp16", "int8")):
            samples = [[photo] for photo in photos[:3]] if kind == "int8" else []
            save_trace(open_source(f"{compiler}:{source}", SourceOptions(calibration=samples)), saved)
            for driver in ("rknpu", "rocket"):
                classes, errors = _classify(driver, saved, inputs)
                same = sum(found == wanted for found, wanted in zip(classes, expected, strict=True))
                yield Figure(
                    f"ResNet-18, {compiler} {kind}, through the simulated {driver}: onnxruntime's top class",
                    f"{same} of {len(photos)} photos, with {errors} errors from the virtual NPU", "",
                    "all" if kind == "fp16" else "", same == len(photos) and not errors if kind == "fp16" else None,
                )  # fmt: skip


def _normalised(path: Path) -> NDArray[Any]:
    from PIL import Image

    pixels = np.asarray(Image.open(path).convert("RGB").resize((224, 224))) / 255
    normalised: NDArray[Any] = ((pixels - _MEAN) / _STD).transpose(2, 0, 1)[None].astype(np.float32)
    return normalised


def _classify(driver: str, trace: Path, inputs: Path) -> tuple[list[int], int]:
    with VirtualNpu([driver]) as npu:
        printed = subprocess.check_output(
            [sys.executable, "-c", _CLASSIFY, trace, inputs], env=os.environ | npu.environment()
        )
    return list(map(int, printed.split())), sum(problem.severity == "error" for problem in npu.problems)
