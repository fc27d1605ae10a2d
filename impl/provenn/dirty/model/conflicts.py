"""The conflicts of a table: as blocks and groups for any dependencies, and as layers for an lhs chain."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from provenn._core.arrays import AnyArray, BoolArray, FloatArray, IntArray
from provenn.compiler import compile_lazily
from provenn.dirty.model.dependencies import Dependency, find_chain_steps
from provenn.dirty.model.repair_tree import Layers, build_full_tree
from provenn.kernels.repairs.min_repair import find_min_selection
from provenn_spec.selections import RepairTree

MISSING = -1  # the code of a missing cell, and the block of a row without conflicts


class Rule(NamedTuple):
    """A dependency applied to a table: rows conflict if `block` is equal and `group` differs."""

    fd: Dependency
    block: IntArray
    group: IntArray
    uncertain_column: Hashable | None  # the right column, if it has uncertain cells: each is its own group
    members: IntArray  # the rows, sorted by block
    starts: IntArray

    def get_block_rows(self, block: int) -> IntArray:
        return self.members[self.starts[block] : self.starts[block + 1]]


class Conflicts:
    """The conflicts among `row_count` rows under `fds`.

    `codes` maps each column of `fds` to one integer code per cell. Missing cells of `completed_columns` are
    uncertain.
    """

    def __init__(
        self,
        row_count: int,
        fds: Sequence[Dependency],
        codes: Mapping[Hashable, IntArray],
        ignore_nulls: bool = False,
        completed_columns: Iterable[Hashable] = (),
    ) -> None:
        self.row_count, self.fds, self.codes, self.ignore_nulls = row_count, fds, codes, ignore_nulls
        self._nullable_columns = {name for name, column in codes.items() if column.min(initial=0) == MISSING}
        self._lhs_columns = {name for fd in fds for name in fd.left}
        nullable_rhs_columns = self._nullable_columns & {name for fd in fds for name in fd.right}
        self._null_distinct_columns = (
            nullable_rhs_columns if ignore_nulls else nullable_rhs_columns & set(completed_columns)
        )
        # A missing cell must mean the same on both sides for dependencies to imply one another.
        self._nullable_fd_columns = self._null_distinct_columns | (nullable_rhs_columns & self._lhs_columns)
        self.chain_steps = find_chain_steps(fds)

    @cached_property
    def non_chain_mask(self) -> BoolArray:
        """The mask of the rows whose conflicts are not in `layers`. They conflict only with one another."""
        if self.chain_steps is None:
            return np.asarray((self._blocks_and_groups[0] != MISSING).any(axis=0))
        if not self._nullable_fd_columns:
            return np.zeros(self.row_count, bool)
        partition = self.layers.ids[-1 if self.chain_steps[0].is_choice else -2]
        has_null = np.any([self.codes[name] == MISSING for name in self._nullable_fd_columns], axis=0)
        non_chain_mask = ((np.bincount(partition, has_null) > 0) & (np.bincount(partition) > 1))[partition]
        # Missing cells are irrelevant where one recorded column makes all rows of a partition conflict.
        common_lhs = set() if self.chain_steps[0].is_choice else set(self.chain_steps[0].columns)
        for name in (name for fd in self.fds if set(fd.left) <= common_lhs for name in fd.right):
            if len(rows := np.flatnonzero(non_chain_mask)):
                partitions, codes = pd.factorize(partition[rows])[0], self.codes[name][rows]
                groups = _refine_ids(partitions, [codes])
                non_chain_mask[rows] = (
                    np.bincount(partitions, (codes == MISSING) | (np.bincount(groups)[groups] > 1))[
                        partitions
                    ]
                    > 0
                )
        return np.asarray(non_chain_mask)

    @cached_property
    def layers(self) -> Layers:
        """The nested row groups of the lhs chain, innermost first."""
        chain_steps = self.chain_steps or []
        ids = np.zeros((len(chain_steps) + 1, self.row_count), np.int64)
        option_counts = np.zeros_like(ids)
        for depth, step in enumerate(chain_steps):
            outer, inner = len(chain_steps) - depth, len(chain_steps) - depth - 1
            ids[inner] = _refine_ids(ids[outer], [self._get_comparison_codes(name) for name in step.columns])
            if step.is_choice:
                option_counts[outer] = _count_subgroups(ids[outer], ids[inner])
        return Layers(ids, option_counts)

    @cached_property
    def tree(self) -> RepairTree:
        """The repair tree of the lhs chain. Its first leaves are the rows of the table."""
        return build_full_tree(self.layers)

    @cached_property
    def is_key(self) -> bool:
        """Whether `fds` is an lhs chain in which each alternative of a choice node is exactly one row."""
        if self.chain_steps is None:
            return False
        ids, option_counts = self.layers
        has_sibling = np.zeros(
            self.row_count, bool
        )  # whether the row is selected together with another so far
        for layer in range(len(ids) - 1):
            if not option_counts[layer].any():
                subgroup_counts = _count_subgroups(
                    ids[layer], ids[layer - 1] if layer else np.arange(self.row_count)
                )
                has_sibling |= subgroup_counts > 1
            if (has_sibling & (option_counts[layer + 1] > 1)).any():
                return False
        return True

    @cached_property
    def rules(self) -> list[Rule]:
        """The rules derived from `fds`, excluding those that the table cannot violate."""
        rules = []
        for left, right in self.fds:
            block = _refine_ids(
                np.zeros(self.row_count, np.int64), [self._get_comparison_codes(name) for name in left]
            )
            if plain_columns := tuple(name for name in right if name not in self._null_distinct_columns):
                group = _refine_ids(block, [self.codes[name] for name in plain_columns])
                rules.append(_build_rule(Dependency(left, plain_columns), block, group, None))
            for name in (name for name in right if name in self._null_distinct_columns):
                outer = _refine_ids(block, [_make_nulls_distinct(-(self.codes[name] < 0).astype(np.int64))])
                outer, column = (outer, None) if self.ignore_nulls else (block, name)
                group = _refine_ids(outer, [_make_nulls_distinct(self.codes[name])])
                rules.append(_build_rule(Dependency(left, (name,)), outer, group, column))
        return [rule for rule in rules if len(rule.members)]

    @cached_property
    def conflict_mask(self) -> BoolArray:
        """The mask of the rows that may conflict with another row."""
        return np.asarray((self.layers.option_counts > 1).any(axis=0) | self.non_chain_mask)

    @cached_property
    def has_value_dependent_conflicts(self) -> bool:
        """Whether some conflicts depend on the completion of uncertain cells."""
        return bool(
            self._null_distinct_columns and self.non_chain_mask.any() and self.value_dependent_mask.any()
        )

    @cached_property
    def value_dependent_mask(self) -> BoolArray:
        """The rows of the blocks whose conflicts depend on the completion of uncertain cells."""
        rows = np.zeros(self.row_count, bool)
        for rule in self.rules:
            if rule.uncertain_column is not None:
                blocks = rule.block[rule.members]
                has_open = np.bincount(blocks, self.codes[rule.uncertain_column][rule.members] == MISSING) > 0
                rows[rule.members] |= has_open[blocks]
        return np.asarray(rows & self.non_chain_mask)

    @cached_property
    def row_classes(self) -> IntArray:
        """The equivalence class id of each row. Rows of a class have the same group in every rule."""
        groups = [np.where(rule.block == MISSING, MISSING, rule.group) for rule in self.rules]
        return _refine_ids(np.zeros(self.row_count, np.int64), groups)

    def find_non_chain_components(self) -> list[IntArray]:
        """Return the non-chain rows, split into connected components of the conflict graph."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        rows = [np.arange(self.row_count), *(rule.members for rule in self.rules)]
        block_heads = [rows[0], *(rule.members[rule.starts[rule.block[rule.members]]] for rule in self.rules)]
        edges = np.concatenate(rows), np.concatenate(block_heads)
        graph = coo_array((np.ones(len(edges[0]), bool), edges), shape=(self.row_count, self.row_count))
        component = connected_components(graph, directed=False)[1]
        non_chain_mask = np.flatnonzero(self.non_chain_mask)
        non_chain_mask = non_chain_mask[np.argsort(component[non_chain_mask], kind="stable")]
        return (
            np.split(non_chain_mask, np.flatnonzero(np.diff(component[non_chain_mask])) + 1)
            if len(non_chain_mask)
            else []
        )

    def find_conflicts(self, row: int, other_rows: IntArray) -> BoolArray:
        """Return whether each of `other_rows` conflicts with `row`."""
        blocks, groups = self._blocks_and_groups
        is_same_block = (blocks[:, other_rows] == blocks[:, [row]]) & (blocks[:, [row]] != MISSING)
        return np.asarray((is_same_block & (groups[:, other_rows] != groups[:, [row]])).any(axis=0))

    def find_min_repair(self, weights: FloatArray) -> BoolArray:
        """Return the mask of the repair with the minimum sum of `weights`, undefined on non-chain rows."""
        node_weights = np.zeros(len(self.tree.left))
        node_weights[: self.row_count] = weights
        repair_mask = np.empty(len(node_weights), bool)
        _lightest_selection(self.tree, node_weights, repair_mask)
        return repair_mask[: self.row_count]

    def find_greedy_repair(
        self, priority_rows: IntArray, completed_columns: Mapping[Hashable, AnyArray] | None = None
    ) -> BoolArray:
        """Return the mask of a greedy repair that tries `priority_rows` first, and then all other rows.

        `completed_columns` supplies the values of the uncertain cells.
        """
        blocks, groups = self._blocks_and_groups
        if completed_columns and self.has_value_dependent_conflicts:
            groups = groups.copy()
            for rule_index, rule in enumerate(self.rules):
                if rule.uncertain_column is not None:
                    groups[rule_index] = pd.factorize(completed_columns[rule.uncertain_column])[0]
        order = np.concatenate([priority_rows, np.arange(self.row_count)]).astype(np.int64)
        repair_mask = np.zeros(self.row_count, bool)
        _select_rows_greedily(blocks, groups, order, np.full(blocks.shape, MISSING), repair_mask)
        return repair_mask

    @cached_property
    def _blocks_and_groups(self) -> tuple[IntArray, IntArray]:
        shape = len(self.rules), self.row_count
        blocks = np.array([rule.block for rule in self.rules], np.int64).reshape(shape)
        return blocks, np.array([rule.group for rule in self.rules], np.int64).reshape(shape)

    def _get_comparison_codes(self, name: Hashable) -> IntArray:
        """Return the codes of column `name`. If it is in an lhs, each missing cell gets a unique code."""
        return (
            _make_nulls_distinct(self.codes[name])
            if name in self._nullable_columns and name in self._lhs_columns
            else self.codes[name]
        )


def _make_nulls_distinct(codes: IntArray) -> IntArray:
    return np.where(codes < 0, codes.max() + 1 + np.arange(len(codes)), codes)


def _refine_ids(ids: IntArray, columns: Sequence[IntArray]) -> IntArray:
    """Return new group ids, below the row count, that are equal where `ids` and all `columns` are equal."""
    for column in columns:
        if not ids.any() and column.min() >= 0 and column.max() < len(ids):
            ids = column
        else:
            ids = _split_ids(ids, column + 1)
    return np.asarray(ids, np.int64)


def _split_ids(ids: IntArray, column: IntArray) -> IntArray:
    # Most rows equal one representative of their group, so only the others need hashing.
    representatives = np.empty(len(ids), column.dtype)
    representatives[ids] = column
    differing_rows = np.flatnonzero(representatives[ids] != column)
    is_unused = np.ones(len(ids), bool)
    is_unused[ids] = False
    subgroups = pd.factorize(ids[differing_rows] * (int(column.max()) + 1) + column[differing_rows])[0]
    refined_ids = np.array(ids, np.int64)
    refined_ids[differing_rows] = np.flatnonzero(is_unused)[subgroups]
    return refined_ids


def _count_subgroups(outer: IntArray, inner: IntArray) -> IntArray:
    """Return, for each row, the number of `inner` groups in its `outer` group."""
    parent_group = np.full(len(outer), len(outer))
    parent_group[inner] = outer
    return np.bincount(parent_group)[outer]


def _build_rule(fd: Dependency, block: IntArray, group: IntArray, uncertain_column: Hashable | None) -> Rule:
    rows = np.flatnonzero(_count_subgroups(block, group) > 1)
    violated_block = np.full(len(block), MISSING)
    violated_block[rows] = pd.factorize(block[rows])[0]
    starts = np.concatenate([[0], np.cumsum(np.bincount(violated_block[rows]))])
    return Rule(
        fd,
        violated_block,
        group,
        uncertain_column,
        rows[np.argsort(violated_block[rows], kind="stable")],
        starts,
    )


def select_rows_greedily(
    blocks: IntArray, groups: IntArray, order: IntArray, selected_groups: IntArray, repair_mask: BoolArray
) -> None:
    for row in order:
        is_consistent = True
        for rule in range(len(blocks)):
            block = blocks[rule][row]
            if (
                block != MISSING
                and selected_groups[rule][block] != MISSING
                and selected_groups[rule][block] != groups[rule][row]
            ):
                is_consistent = False
        repair_mask[row] = is_consistent
        for rule in range(len(blocks)):
            if is_consistent and blocks[rule][row] != MISSING:
                selected_groups[rule][blocks[rule][row]] = groups[rule][row]


_select_rows_greedily = compile_lazily(select_rows_greedily)
_lightest_selection = compile_lazily(find_min_selection)
