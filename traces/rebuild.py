"""Builds the shipped traces again with the vendor's compiler: `python traces/rebuild.py [SHAPE...]`.

Shapes given are added to those that are shipped.
"""

import sys

from rkdiff.capture import shipped
from rkdiff.capture.vendor.compile import Target, compile_shape
from rkdiff.errors import RkdiffError
from rkdiff.trace.storage import save_trace
from rkdiff.workload.names import parse_name, workload_named


def main(names: list[str]) -> None:
    for shape in dict.fromkeys([*shipped.shipped_names(), *map(parse_name, names)]):
        if shape.int8 or "bias" in workload_named(shape).constants:
            raise RkdiffError(f"{shape}: only fp16 shapes without a bias can be shipped")
        save_trace(shipped.without_weights(compile_shape(shape, target=Target(cached=False))), shipped.path_of(shape))
        print(shape)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except RkdiffError as error:
        print(f"rebuild: {error}", file=sys.stderr)
        sys.exit(2)
