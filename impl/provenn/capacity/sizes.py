"""Validation and formatting of sizes, which can exceed the range of float64."""

from provenn.errors import InputError

MAX_DEBUG_ENTRIES = 4096  # debug mode checks a larger result on a sample, or skips the check


def validate_size(size: int, limit: int, description: str) -> None:
    """Raise InputError if `size` exceeds `limit`. `description` is a format string with one field for it."""
    if size > limit:
        raise InputError(f"{description.format(format_count(size))}, and the limit is {limit:,}.")


def format_count(count: int) -> str:
    """Format `count` in full or, from 10^18, rounded down to three significant digits."""
    if count < 10**18:
        return f"{count:,}"
    from decimal import ROUND_FLOOR, Context

    return f"{Context(prec=3, rounding=ROUND_FLOOR).create_decimal(count):.2e}".replace("e+", "e")
