"""Builds a repair tree for any dependencies, by enumerating the repairs of each non-chain component.

Its size may be exponential in the number of rows.
"""

from collections.abc import Iterator

import numpy as np

from provenn._core.arrays import IntArray
from provenn.dirty.deadline import GaveUp, TaskDeadline
from provenn.dirty.model.conflicts import Conflicts
from provenn.dirty.model.repair_tree import Layers, build_full_tree
from provenn_spec.selections import RepairTree

MAX_LEAF_COUNT = 2_000_000
MAX_COMPONENT_ROWS = 20_000


def build_repair_tree(conflicts: Conflicts, deadline: TaskDeadline) -> tuple[RepairTree, IntArray]:
    """Return the tree and the row of each leaf. A non-chain row has one leaf per repair that contains it."""
    if not conflicts.non_chain_mask.any():
        return conflicts.tree, np.arange(conflicts.row_count)
    chain_rows = np.flatnonzero(~conflicts.non_chain_mask)
    rows: list[int] = []
    repair_ids, component_ids, repair_counts = [], [], []
    for component_index, members in enumerate(conflicts.find_non_chain_components()):
        first_leaf = len(rows)
        for repair_rows in _enumerate_repairs(conflicts, members, deadline):
            repair_ids += [len(rows)] * len(repair_rows)
            rows += repair_rows
            if len(rows) > MAX_LEAF_COUNT:
                raise _create_limit_error(f"their total row count exceeds {MAX_LEAF_COUNT:,}")
        component_ids += [component_index] * (len(rows) - first_leaf)
        repair_counts += [len(set(repair_ids[first_leaf:]))] * (len(rows) - first_leaf)
    # Enumerated repairs add three layers below the chain's, in which each chain row is a singleton.
    leaf_count, (ids, option_counts) = len(chain_rows) + len(rows), conflicts.layers
    singleton_ids = np.arange(len(chain_rows))
    lower_layers = [
        np.concatenate([singleton_ids, len(chain_rows) + np.array(layer_ids)])
        for layer_ids in (repair_ids, component_ids)
    ]
    upper_layers = [
        np.concatenate([layer[chain_rows], conflicts.row_count + np.array(component_ids)]) for layer in ids
    ]
    all_option_counts = np.zeros((len(ids) + 3, leaf_count), np.int64)
    all_option_counts[1, len(chain_rows) :], all_option_counts[2:-1, : len(chain_rows)] = (
        repair_counts,
        option_counts[:, chain_rows],
    )
    layers = Layers(
        np.array([*lower_layers, *upper_layers, np.zeros(leaf_count, np.int64)]), all_option_counts
    )
    return build_full_tree(layers), np.concatenate([chain_rows, rows]).astype(np.int64)


def _enumerate_repairs(
    conflicts: Conflicts, members: IntArray, deadline: TaskDeadline
) -> Iterator[list[int]]:
    """Yield the maximal independent sets of the conflict graph on `members`: Bron-Kerbosch with pivoting."""
    if len(members) > MAX_COMPONENT_ROWS:
        raise _create_limit_error(
            f"a conflict component has {len(members):,} rows, more than {MAX_COMPONENT_ROWS:,}"
        )
    closed_neighborhoods = []  # for each row, a bit set of itself and its conflicting rows
    for index, row in enumerate(members):
        deadline.check_timeout()
        bits = np.packbits(conflicts.find_conflicts(row, members), bitorder="little")
        closed_neighborhoods.append(int.from_bytes(bits.tobytes(), "little") | 1 << index)
    stack = [(0, (1 << len(members)) - 1, 0)]
    while stack:
        deadline.check_timeout()
        selected_bits, candidate_bits, excluded_bits = stack.pop()
        if not candidate_bits | excluded_bits:
            yield members[list(_iterate_set_bits(selected_bits))].tolist()
            continue
        for index in _iterate_set_bits(
            min(
                (
                    candidate_bits & closed_neighborhoods[pivot]
                    for pivot in _iterate_set_bits(candidate_bits | excluded_bits)
                ),
                key=int.bit_count,
            )
        ):
            stack.append(
                (
                    selected_bits | 1 << index,
                    candidate_bits & ~closed_neighborhoods[index],
                    excluded_bits & ~closed_neighborhoods[index],
                )
            )
            candidate_bits, excluded_bits = candidate_bits & ~(1 << index), excluded_bits | 1 << index


def _iterate_set_bits(mask: int) -> Iterator[int]:
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1


def _create_limit_error(cause: str) -> GaveUp:
    return GaveUp(f"Counting aborted: without an lhs chain the repairs are enumerated, and {cause}.")
