"""JSON has one kind of number, and some clients send every one as a float."""

import math

EXACT_INTEGERS = 2**53
"""From here on a float may have been rounded, so it must not pass for an integer."""


def whole_as_integer(text: str) -> float:
    """A decoder's `float_hook` that reads 1.0 as 1."""
    number = float(text)
    if math.isinf(number):
        raise ValueError("Number out of range")
    return int(number) if number.is_integer() and abs(number) < EXACT_INTEGERS else number
