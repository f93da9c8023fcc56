"""Compares a result with its reference: how large the error is, whether rounding explains it, and where it lies.

`tolerance`, `histogram`, `slices` and `patterns` hold the rules. `numbers.check_numbers` applies them to a stream's
result for `diff` and `run`, and `verdicts` applies them to one layer of a network.
"""
