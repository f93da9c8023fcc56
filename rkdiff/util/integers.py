"""Integer division that rounds up."""


def ceil_div(count: int, divisor: int) -> int:
    return -(-count // divisor)


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple
