"""Enforces the network verifier's size limits, which `provenn.limits` defines."""

from provenn.errors import InputError


def validate_limit(count: int, limit: int, description: str) -> None:
    """Raise InputError if `count` exceeds `limit`. `description` names what is counted."""
    if count > limit:
        raise InputError(
            f"Too many {description}: the limit is {limit:,}, but the input has at least {count:,}."
        )
