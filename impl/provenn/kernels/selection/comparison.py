"""The order of neighbors, as the kernels execute it. `provenn_spec.ordering.precedes` defines it."""


def is_before(key: float, row: int, other_key: float, other_row: int) -> bool:
    """Compare (key, row) pairs lexicographically. `|` and `&` compile without branches."""
    return (key < other_key) | ((key <= other_key) & (row < other_row))
