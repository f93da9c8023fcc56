"""Models through the real Vela, with its own decoding of each stream."""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rkdiff.decode import ethosu
from rkdiff.decode.ethosu_commands import split_commands
from rkdiff.hardware.shipped_schemas import schema_of
from rkdiff.sources import open_source
from tests.support.tflite_models import Builder, conv_chain, one_conv, schema

# One process for all builds, because starting Vela costs more than compiling a small model.
_DRIVER = """
import ctypes, json, sys
from ethosu.vela.vela import main
for arguments in json.load(sys.stdin):
    print("@@@", flush=True)
    assert main(arguments) == 0, arguments
    sys.stdout.flush()
    ctypes.CDLL(None).fflush(None)
"""
_LINE = re.compile(r"^0x([0-9a-f]+): +([0-9a-f ]+) - (NPU_\w+) +\d+(?:, (.*))?$", re.MULTILINE)
_ACCELERATORS = {"u55": ("32", "128", "256"), "u65": ("256", "512"), "u85": ("128", "512", "2048")}


class Listed(NamedTuple):
    offset: int
    raw: str
    name: str
    fields: dict[str, str]


class Compiled(NamedTuple):
    path: Path
    accelerator: str
    listing: list[Listed]


def compile_all(folder, builds):
    """`builds` maps a name to a model, an accelerator and further options of Vela."""
    requests = []
    for name, (model, accelerator, *options) in builds.items():
        (folder / f"{name}.tflite").write_bytes(model)
        requests.append([
            f"{name}.tflite", f"--accelerator-config=ethos-{accelerator}", "--output-dir=.",
            "--verbose-register-command-stream", *options,
        ])  # fmt: skip
    command = [sys.executable, "-c", _DRIVER]
    done = subprocess.run(command, input=json.dumps(requests), cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    outputs = zip(builds, done.stdout.split("@@@")[1:], strict=True)
    return {name: Compiled(folder / f"{name}_vela.tflite", builds[name][1], _listing(text)) for name, text in outputs}


def _listing(text):
    return [
        Listed(int(offset, 16), raw.replace(" ", ""), name, dict(re.findall(r"(\w+) = ([\w*-]+)", fields)))
        for offset, raw, name, fields in _LINE.findall(text)
    ]


def disagreements(build):
    """The lines of Vela's listing that rkdiff reads otherwise: in place, bytes, name or any field."""
    trace = open_source(str(build.path))
    commands = [command for task in ethosu.commands(trace, schema_of(trace.origin.chip)) for command in task]
    offsets = [task.offset + place for task in trace.tasks for place in split_commands(task.commands).positions]
    return [
        line
        for command, offset, line in zip(commands, offsets, build.listing, strict=True)
        if (offset, command.raw, command.register.name) != line[:3] or not _same_fields(command, line)
    ]


def _same_fields(command, line):
    fields = [field for field in command.register.fields if not field.reserved]
    if command.value & ~command.register.described_mask or len(fields) != len(line.fields):
        return False
    # Vela calls every 40-bit value an address.
    stated = [line.fields.get("addr" if field.width == 40 else field.name.lower()) for field in fields]
    return all(
        text is not None and _same_value(field, field.extract(command.value), text)
        for field, text in zip(fields, stated, strict=True)
    )


def _same_value(field, stored, text):
    if field.enum:
        return text.endswith(f"_{field.enum.get(stored)}")
    if field.register == "NPU_SET_OP_SCALAR" and field.quantity(stored) < 0:
        # Vela 5.2 prints a negative scalar one below the payload on the same line.
        return int(text) in (stored - 1, field.quantity(stored))
    return int(text, 0) in (stored, field.quantity(stored) if field.signed else stored)


def varied_builds():
    """Every model for every chip, in turn for each of its sizes."""
    made = models()
    return {
        f"{name}-{chip}": (model, f"{chip}-{sizes[number % len(sizes)]}")
        for chip, sizes in _ACCELERATORS.items()
        for number, (name, model) in enumerate(made.items())
    }


def _built(shape, graph, **options):
    net = Builder(shape, **options)
    return net.finish(graph(net, net.input))


def _with_constant(net, x):
    constant = net.constant(np.array([5], np.int8), [0.1])
    return net.mul(x, constant._replace(sample=np.array([0.5])))


def _resized(net, x):
    options = schema.ResizeBilinearOptionsT()
    options.halfPixelCenters = True
    size = net.constant(np.array([16, 16], np.int32))
    return net.op("RESIZE_BILINEAR", [x, size], x.sample.repeat(2, 1).repeat(2, 2), options, quantisation=x[2:])


def _transposed(net, x):
    order = net.constant(np.array([0, 2, 1, 3], np.int32))
    return net.op("TRANSPOSE", [x, order], x.sample.transpose(0, 2, 1, 3), quantisation=x[2:])


def models():
    """Between them they use every kind of operation."""
    small = 1, 8, 8, 16
    return {
        "conv": one_conv(small, 32),
        "strided": one_conv((1, 33, 21, 3), 24, 5, stride=3, relu=True, per_channel=True),
        "dilated": one_conv((1, 12, 12, 8), 8, 3, dilation=2, padding="valid", dtype="uint8"),
        "chain": conv_chain(4, (1, 12, 12, 64)),
        "separable": _built(small, lambda net, x: net.conv(net.depthwise(x, stride=2), 40, 1)),
        "residual": _built(small, lambda net, x: net.add(net.conv(x, 16), x)),
        "broadcast": _built(small, lambda net, x: net.mul(x, net.logistic(net.pool(x, 8, average=True)))),
        "scalar": _built(small, _with_constant),
        "classifier": _built(small, lambda net, x: net.softmax(net.dense(net.pool(x), 10))),
        "resized": _built(small, _resized),
        "transposed": _built((1, 6, 10, 16), _transposed),
        "split": _built(small, lambda net, x: net.conv(net.op("OnTheCpu", [net.conv(x, 8)], x.sample[..., :8]), 4)),
    }
