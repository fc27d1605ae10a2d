"""Branchless binary search for the radius bin of a key."""

# crosshair: per_condition_timeout=2

from provenn.kernels.contracts import ensure, require
from provenn_spec import Floats, Ints, decreases, invariant, modifies, unaliased
from provenn_spec.neighbors.radius_queries import is_ascending, is_in_bins


@require(
    lambda edges, key, first_bin, last_bin: (
        is_ascending(edges) and is_in_bins(key, edges, first_bin, last_bin)
    )
)
@ensure(lambda edges, key, first_bin, result: first_bin <= result and is_in_bins(key, edges, result, result))
@modifies()
def find_bin(edges: Floats, key: float, first_bin: int, last_bin: int) -> int:
    """Return the bin of `key`, which must be in a bin from `first_bin` to `last_bin`."""
    bin_index, width = first_bin, last_bin - first_bin + 1
    while width > 1:
        invariant(lambda: first_bin <= bin_index and is_in_bins(key, edges, bin_index, bin_index + width - 1))
        decreases(lambda: width)
        half_width = width // 2
        bin_index += half_width if edges[bin_index + half_width] < key else 0
        width -= half_width
    return bin_index


def has_bin_brackets(
    edges: Floats, keys: Floats, bin_indices: Ints, start: int, stop: int, width: int
) -> bool:
    """Return whether `keys[i]` is in the `width` bins from `bin_indices[i]`, for i in [start, stop)."""
    return all(
        is_in_bins(keys[i], edges, bin_indices[i], bin_indices[i] + width - 1) for i in range(start, stop)
    )


@require(
    lambda edges, keys, key_count, first_bin, last_bin: all(
        is_in_bins(keys[i], edges, first_bin, last_bin) for i in range(key_count)
    )
)
@require(lambda keys, key_count, bin_indices: 1 <= key_count <= len(keys) == len(bin_indices))
@require(is_ascending)
@ensure(
    lambda edges, keys, key_count, bin_indices: has_bin_brackets(edges, keys, bin_indices, 0, key_count, 1)
)
@unaliased
@modifies("bin_indices")
def find_bins(
    edges: Floats, keys: Floats, key_count: int, first_bin: int, last_bin: int, bin_indices: Ints
) -> None:
    """Write the bins of `keys[:key_count]` to `bin_indices`. Searches run in lockstep, so loads overlap."""
    # CrossHair rarely generates keys within the edges. It covers this function through `compute_histogram`.
    # crosshair: off
    width = last_bin - first_bin + 1
    for lane in range(len(bin_indices)):
        invariant(lambda: all(bin_indices[i] == first_bin for i in range(lane)))
        bin_indices[lane] = first_bin
    while width > 1:
        invariant(lambda: width >= 1 and has_bin_brackets(edges, keys, bin_indices, 0, key_count, width))
        decreases(lambda: width)
        half_width = width // 2
        for lane in range(key_count):
            invariant(lambda: has_bin_brackets(edges, keys, bin_indices, 0, lane, width - half_width))
            invariant(lambda: has_bin_brackets(edges, keys, bin_indices, lane, key_count, width))
            bin_indices[lane] += half_width if edges[bin_indices[lane] + half_width] < keys[lane] else 0
        width -= half_width
