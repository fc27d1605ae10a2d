"""Validation of the pickled state of trees, indexes and estimators.

Every state is a dict of plain data with a format number. All releases write format 1, so none is migrated.
"""

from collections.abc import Collection, Iterable
from typing import Any

from provenn.errors import InputError

type Fields = dict[str, Any]  # unpickled values, which the loader passes to its own validators


def validate_state(instance: object, state: object, expected_format: int, keys: Iterable[str]) -> Fields:
    """Return `state`. Raise unless it is a dict in `expected_format` that has all of `keys`."""
    stored_format = validate_fields(instance, state, ["format"])["format"]
    if type(stored_format) is not int or stored_format != expected_format:
        raise InputError(
            f"This {type(instance).__name__} was saved in format {stored_format!r}, and this release of "
            f"provenn reads format {expected_format}. Upgrade provenn to load it."
        )
    return validate_fields(instance, state, keys)


def validate_fields(
    instance: object, fields: object, required_names: Iterable[str], derived_names: Collection[str] = ()
) -> Fields:
    """Return `fields`. Raise unless it is a dict with all `required_names` and none of the `derived_names`.

    Loading recomputes the derived attributes. Stored ones would reach compiled code without validation.
    """
    prefix = f"The pickled {type(instance).__name__} is corrupted"
    if not isinstance(fields, dict):
        raise InputError(f"{prefix}: expected a dict of fields, not {type(fields).__name__}")
    if missing_names := [name for name in required_names if name not in fields]:
        raise InputError(f"{prefix}: missing fields {missing_names}")
    if unexpected_names := [name for name in derived_names if name in fields]:
        raise InputError(f"{prefix}: unexpected fields {sorted(unexpected_names)}")
    return fields
