"""The capture of a program that tiles a convolution on the host, and computes every tile in the same few buffers."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rkdiff.emit.generate import generate
from rkdiff.execute import values
from rkdiff.execute.loader import loaded_trace
from rkdiff.execute.session import Session
from rkdiff.layout import features
from rkdiff.trace import Buffer, Job, Origin, Patch, Trace
from rkdiff.workload.model import Constant
from rkdiff.workload.names import workload_named
from rkdiff.workload.shape import Shape

BUFFER_BYTES = 1 << 16


class HostTile(NamedTuple):
    rows: slice
    kernels: slice
    stream: Trace
    """With its packed input in its buffer."""


def host_tiles(name, rows, kernels, scales=None, **faults):
    """For an unpadded convolution of one image. Each of `faults` replaces an operand by a function of it."""
    shape, workload = Shape.parse(name), workload_named(name)
    operands = {"input": workload.seeded_inputs()[0], **{key: workload.constant(key) for key in workload.constants}}
    operands = {key: faults[key](array) if key in faults else array for key, array in operands.items()}
    image, tiles = operands.pop("input"), []
    for top in range(0, shape.out_height, rows):
        band = image[:, :, top * shape.stride :][:, :, : (rows - 1) * shape.stride + shape.span_height]
        for first in range(0, shape.out_channels, kernels):
            chosen = slice(first, first + kernels)
            constants = {key: Constant.of(key, array[chosen]) for key, array in operands.items()}
            part = workload_named(replace(shape, height=band.shape[2], out_channels=constants["weights"].shape[0]))
            stream = loaded_trace(generate(replace(part, constants=constants), scales=scales))
            (tensor,) = stream.tensors_of("input")
            packed = features.pack(values.encode(band, tensor), tensor)
            buffers = (replace(each, data=packed) if each.role == "input" else each for each in stream.buffers)
            tiles.append(HostTile(slice(top, top + rows), chosen, replace(stream, buffers=tuple(buffers))))
    return tiles


def capture_of(tiles):
    """One submit a tile, before which the host rewrites the operands and clears the output."""
    jobs = []
    for tile in tiles:
        writes = tuple(
            Patch(buffer.name, 0, buffer.data or bytes(buffer.size))
            for buffer in tile.stream.buffers
            if buffer.role != "commands"
        )
        jobs.append(Job(tuple(replace(task, op=None) for task in tile.stream.tasks), writes=writes))
    buffers = tuple(Buffer(each.name, each.role, BUFFER_BYTES) for each in tiles[0].stream.buffers)
    return Trace(Origin(kind="program"), tuple(jobs), buffers, loaded=True)


def host_result(name, tiles, unchanged=None):
    """What the program ends with. It unpacks each result as the tile's unchanged stream lays it out."""
    result = np.zeros(Shape.parse(name).output_shape, np.float32)
    with Session(capture_of(tiles)) as session:
        for number, tile in enumerate(unchanged or tiles):
            (tensor,) = tile.stream.tensors_of("output")
            session.run_job(number)
            stored = features.unpack(session.read_bytes(tensor.buffer, 0, features.size_of(tensor)), tensor)
            result[:, tile.kernels, tile.rows] = values.decode(stored, tensor)
    return result
