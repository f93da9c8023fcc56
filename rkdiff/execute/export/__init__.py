"""A loaded stream in forms that other programs take in: raw words, hex, and C or Python arrays."""

from rkdiff.execute.export.c_source import c_arrays
from rkdiff.execute.export.python_source import python_arrays
from rkdiff.execute.export.tables import hex_lines, raw_words

__all__ = ["c_arrays", "hex_lines", "python_arrays", "raw_words"]
