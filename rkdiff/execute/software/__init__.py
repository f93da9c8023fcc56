"""A model of the NPU that computes from register words and memory alone."""

from rkdiff.execute.software.coverage import is_modelled
from rkdiff.execute.software.npu import SoftwareNpu

__all__ = ["SoftwareNpu", "is_modelled"]
