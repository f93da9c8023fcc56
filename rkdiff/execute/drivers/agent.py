"""The board's end of --host. It is sent over the connection, and needs only Python 3.8 there.

A request or an answer is a line of JSON, followed by as many raw bytes as its `size` says.
"""

from __future__ import annotations

import json
import signal
import sys
from contextlib import closing, suppress
from typing import IO, Any

from rkdiff.errors import RkdiffError
from rkdiff.execute.device import Descriptor, ExecutionError
from rkdiff.execute.drivers.local import open_node
from rkdiff.execute.drivers.node import DeviceNode

GREETING = b"rkdiff agent\n"


def _send(pipe: IO[bytes], data: bytes | memoryview = b"", **message: Any) -> None:
    pipe.write(json.dumps({**message, "size": len(data)}).encode() + b"\n")
    pipe.write(data)
    pipe.flush()


def serve(timeout: float) -> None:
    """Until the connection closes. A job that has started always ends before its buffers are freed."""
    requests, answers = sys.stdin.buffer, sys.stdout.buffer
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    # A login script may have printed part of a line.
    answers.write(b"\n" + GREETING)
    try:
        node = open_node(timeout)
    except RkdiffError as error:
        _send(answers, error=str(error))
        return
    with closing(node), suppress(BrokenPipeError):
        _send(answers, result=node.npu)
        while (line := requests.readline()).endswith(b"\n"):
            request = json.loads(line)
            data = requests.read(request["size"])
            if len(data) < request["size"]:
                break
            _answer(answers, node, request["call"], request["arguments"], data)


def _answer(answers: IO[bytes], node: DeviceNode, call: str, arguments: list[Any], data: bytes) -> None:
    if call == "write":
        arguments.append(data)
    elif call == "submit":
        arguments[0] = [[Descriptor(*task) for task in tasks] for tasks in arguments[0]]
    try:
        result = getattr(node, call)(*arguments)
    except ExecutionError as error:
        _send(answers, stopped=error.reason, task=error.task)
    except RkdiffError as error:
        _send(answers, error=str(error))
    else:
        _send(answers, result) if isinstance(result, bytes) else _send(answers, result=result)
