"""Compares two streams. A diff runs four stages in order, and none changes what an earlier one made.

`prepare` pairs the tasks and plans what each side runs on and is held to. `streams` finds the differences in
structure. `run` executes the plan. `blame` searches for the causes of a wrong result. `diff` calls them all.
"""
