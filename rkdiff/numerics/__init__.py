"""Compares a result with its reference: how large the error is, and where it lies."""
