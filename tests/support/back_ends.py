"""Runs code in a child process that has opened a simulated driver as `device`."""

import os
import subprocess
import sys

from tests.support.virtual_npu import ROOT, python_on

PRELUDE = """
from contextlib import closing
from rkdiff.errors import RkdiffError
from rkdiff.execute.device import Descriptor
from rkdiff.execute.drivers import open_board
from tests.support.on_device import CHAINED, agrees, network_agrees
def outcome(work, *arguments):
    try:
        print(work(*arguments))
    except RkdiffError as error:
        print(type(error).__name__, error)
with closing(open_board(timeout=2)) as device:
"""
DRIVERS = ["rknpu", "rknpu-misc", "rocket"]


def with_board(npu, *lines):
    return python_on(npu, PRELUDE + "".join(f"    {line}\n" for line in lines)).splitlines()


def start(npu, code):
    environment = {**os.environ, **npu.environment()}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", PRELUDE + code], env=environment, cwd=ROOT, text=True, **pipes)
