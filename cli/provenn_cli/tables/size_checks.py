"""Checks of a table's size against `provenn.limits`."""

from provenn import limits
from provenn.errors import InputError


def validate_shape(row_count: int, column_count: int) -> None:
    if column_count > limits.MAX_TABLE_COLUMNS:
        raise InputError(
            f"the table has {column_count:,} columns, and the limit is {limits.MAX_TABLE_COLUMNS:,}."
        )
    if row_count * column_count > limits.MAX_TABLE_CELLS:
        raise InputError(
            f"the table has {row_count:,} rows of {column_count:,} cells, "
            f"and the limit is {limits.MAX_TABLE_CELLS:,} cells."
        )


def validate_byte_count(byte_count: int, max_bytes: int) -> None:
    if byte_count > max_bytes:
        raise InputError(f"the file has {byte_count:,} bytes, and the limit is {max_bytes:,}.")
