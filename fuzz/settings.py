"""The toolkit's settings, as `--config` and `--option` take them."""

import json
from collections.abc import Iterator
from contextlib import suppress

from fuzz.commands import CommandRunner
from fuzz.mutations import in_text
from rkdiff.capture.vendor.model_options import ModelOptions
from rkdiff.capture.vendor.settings import by_step, need_quantising, read_settings
from rkdiff.errors import RkdiffError
from rkdiff.workload.input_spec import InputSpec

_YAML = b"""# From the toolkit
custom_quantize_layers:
    conv_out: float16
mean_values: &means [[123.675, 116.28, 103.53]]
std_values: *means
quant_img_RGB2BGR: [true]
op_target: {'111': cpu}
"""

mutate = in_text


def seeds() -> Iterator[bytes]:
    yield _YAML
    yield json.dumps({"mean_values": [0, 0, 0], "optimization_level": 2, "disable_rules": ["a"]}, indent=1).encode()
    yield b"std_values: [[255, 255, 255]]\ncustom_quantize_layers: a,b\ndisable_rules: a,b"


def check(content: bytes, runner: CommandRunner) -> None:
    with suppress(RkdiffError):
        read_settings(None, content.decode(errors="surrogateescape").replace(": ", "=").split("\n"))
    settings = read_settings(runner.save(content), ())
    by_step(settings), need_quantising(settings)
    ModelOptions(config=settings).with_normalisation([InputSpec("x", (1, 3, 4, 4))])
