"""Names of convolutions and other ops, shape lists, sweep baselines and files of scales."""

import json
from collections.abc import Iterator
from contextlib import suppress
from random import Random

from fuzz.commands import CommandRunner
from fuzz.mutations import in_text, in_tree
from fuzz.samples import SHAPES, shared
from rkdiff.errors import RkdiffError
from rkdiff.layout.quantise import read_scales
from rkdiff.sweep.baseline import parse_baseline, regressions
from rkdiff.sweep.rows import failed_row
from rkdiff.sweep.shape_list import parse_shapes
from rkdiff.workload.named_op import KINDS, example_of
from rkdiff.workload.names import looks_like_name, parse_name

_WITH_SHAPE = "lint open:{}", "run open:{}", "lint open:{} --cores 3", "explain DATA_BANK --shape {}"
_WITH_SCALES = "run open:c8_h3_w3_oc2_k1_bias_int8 --scales {input}", "lint open:c1_h3_w3_oc1_k1_int8 --scales {input}"
_ROW = {"shape": SHAPES[0], "status": "different", "fields": ["A.B"], "result_b": "right", "lint_errors": 0}
_SCALES = {
    "input": {"scale": 0.0078125, "zero_point": 0},
    "weights": {"scale": [0.01, 0.02], "zero_point": [0, 3]},
    "output": {"scale": 0.02, "zero_point": -5},
}


def seeds() -> Iterator[bytes]:
    yield json.dumps(_SCALES).encode()
    yield json.dumps({"rows": [_ROW]}).encode()
    yield f"Sweep\nshape;status;fields;result_b;lint_errors\n{SHAPES[0]};identical;A.B C.D;right;0\n".encode()
    yield b"in_c,in_h,in_w,out_c,kh,kw,stride,pad,bias\n8,5,5,4,3,1,2,1,true\n3,9,9.0,2,1,1,1,0,no\n"
    yield b"# Shapes\n- `conv_b1_c4_h4_w4_oc4_k1_p0x1x1x0` // small\n| 1 | 2 | 4 | 4 | 2 | 2 | 1 | 1 | 1 |\n"
    yield b"in_c,in_h,in_w,out_c,k,stride_h,stride_w,pad_h,pad_w,dtype,note\n16,9,9,16,3,2,2,1,1,int8,first\n"
    yield from (name.encode() for name in (*SHAPES, *map(example_of, KINDS)))
    yield from (path.read_bytes() for path in shared("shapes/core.txt"))


def mutate(content: bytes, random: Random) -> bytes:
    if content.startswith(b"{") and random.random() < 0.5:
        with suppress(ValueError, RecursionError):
            tree = json.loads(content)
            in_tree(tree, random)
            return json.dumps(tree).encode()
    return in_text(content, random)


def check(content: bytes, runner: CommandRunner) -> None:
    with suppress(RkdiffError):
        looks_like_name(typed := content.decode(errors="surrogateescape"))
        parse_name(typed)
    if b"status" in content:
        baseline = parse_baseline(content)
        list(regressions([failed_row(parse_name(name), "") for name in baseline], baseline))
    elif b"{" in content:
        read_scales(runner.save(content))
        runner.run(_WITH_SCALES, content)
    else:
        _check_list(content, runner)


def _check_list(content: bytes, runner: CommandRunner) -> None:
    shapes = list(parse_shapes(content))
    assert all(parse_name(str(shape)) == shape for shape in shapes)
    if len(shapes) == 1:
        runner.run([command.format(shapes[0]) for command in _WITH_SHAPE], content)
