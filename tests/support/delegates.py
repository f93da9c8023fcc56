"""The test delegate of flawed_delegate.c."""

import functools
import platform
from pathlib import Path

from rkdiff.util.c_compiler import build_c


@functools.cache
def flawed_library():
    source = Path(__file__).with_name("flawed_delegate.c")
    return build_c(source, platform.machine(), ("-shared", "-fPIC", "-g", "-lm"))


def flawed(**options):
    """Arguments for `layers` and `reduce`."""
    return ["--delegate", flawed_library(), *(f"--delegate-option={key}={value}" for key, value in options.items())]
