"""From the messages of compilers, runtimes, delegates and kernels to their causes."""

from rkdiff.diagnose.logs.causes import LogCause, LogReport
from rkdiff.diagnose.logs.reading import explain_log

__all__ = ["LogCause", "LogReport", "explain_log"]
