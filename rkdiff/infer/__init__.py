"""Finds where the fields of a register lie and which formula each follows, from streams of known shapes."""
