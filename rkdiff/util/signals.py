"""Makes a request to stop unwind the stack, so that child processes and temporary folders are cleaned up."""

import signal
import sys


def status_after(number: int) -> int:
    """The exit status that a shell reports for a process that this signal ended."""
    return 128 + number


def exit_on_termination() -> None:
    """Turn SIGTERM and SIGHUP into SystemExit. A signal that is ignored, as under nohup, stays ignored."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _: sys.exit(status_after(received)))
