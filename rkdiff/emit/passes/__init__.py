"""From a Workload to compiled ops: simplify, fuse, lower to the work that the NPU has, and allocate memory."""
