"""Judges a captured program on its own data, whatever its tiling and its layouts.

`seeded` decides whether the program was given the seeded operands. `tiles` finds the place of each task's result in
the reference by its values, with `search` and `task_data`. `diagnosis` says what went wrong, `output_layouts` what is
right but odd, and `scales` works out the quantisation that an int8 program chose.
"""
