"""How much input rkdiff accepts. Each limit is well above what real models need."""

from rkdiff.errors import RkdiffError

MIB = 1024 * 1024
FILE_BYTES = 2048 * MIB
TEXT_BYTES = 512 * MIB
UNPACKED_BYTES = 2048 * MIB
ADDRESS_SPACE = 4096 * MIB
TENSOR_BYTES = 1024 * MIB
COMMAND_BYTES = 256 * MIB
TASKS = 1_000_000
"""Of all schedules together. The vendor's compiler has given 393,137 for a single mean."""
STATE_CELLS = 64 * MIB
"""Tasks times the registers that they write."""
DIMENSIONS = 32


def check(amount: int, limit: int, what: str) -> None:
    """Refuse an amount past its limit, before anything of that size is allocated."""
    if not 0 <= amount <= limit:
        raise RkdiffError(f"{what} is {amount:,}; the limit is {limit:,}")
