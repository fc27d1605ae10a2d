"""Decides queries in compiled code, on the repair tree of each query's leaves."""

import math
from typing import Any, NamedTuple

import numpy as np

from provenn._core.arrays import BoolArray, FloatArray, IntArray
from provenn.compiler import compile_lazily
from provenn.dirty.model.candidates import Candidates
from provenn.dirty.model.cells import Cells, Labels
from provenn.dirty.model.problem import Problem, Scenario
from provenn.dirty.model.repair_tree import Layers, Nodes, allocate_nodes, build_tree
from provenn.dirty.search.leaves import Leaves, allocate_leaves, gather_leaves
from provenn.kernels.repairs.chain_margin import compute_chain_margin
from provenn.kernels.repairs.key_sweep import compute_key_margin
from provenn_spec.selections import NO_NODE, NO_WORLD, RepairTree

DECIDED, NEEDS_CANDIDATES, NEEDS_SOLVER = 0, 1, 2  # the state of a query after screening
UNSET = -1
MAX_ATTEMPTS = 3  # to find a world that a label leads, before the solver takes over
MAX_DP_TABLE_CELLS = 1 << 24


class ChainTable(NamedTuple):
    cells: Cells
    labels: Labels
    layers: Layers
    non_chain_mask: BoolArray
    conflict_mask: BoolArray
    k: int
    any_ties: bool


class ScreeningResults(NamedTuple):
    state: IntArray  # [query]
    possible: BoolArray  # [query][label]: the label leads or ties in a known world
    undecided: BoolArray  # [query][label]: neither shown possible nor excluded
    neighbor_rows: IntArray  # [2 * query + world][neighbor]: a world, and one that its top label does not win
    neighbor_labels: IntArray

    def get_scenarios(self, query_index: int) -> list[Scenario]:
        worlds = zip(
            self.neighbor_rows[2 * query_index : 2 * query_index + 2].tolist(),
            self.neighbor_labels[2 * query_index :][:2].tolist(),
            strict=True,
        )
        label_maps = [
            {row: label for row, label in zip(*world, strict=True) if row != UNSET} for world in worlds
        ]
        return [Scenario(label_map) for label_map in label_maps if label_map]


class Workspace(NamedTuple):
    nodes: Nodes
    escapes: BoolArray
    block: IntArray
    closes_block: BoolArray
    weight: IntArray
    neighbor_counts: IntArray
    selected: BoolArray
    max_weight: IntArray
    votes: IntArray
    is_present: BoolArray


class TreeShape(NamedTuple):
    """The dimensions of one query's tree."""

    leaf_count: int
    node_count: int
    block_count: int  # 0 unless every choice is between single rows, as under a key
    is_complete: bool


def screen_queries(problem: Problem, queries: FloatArray, neighbor_count: int) -> ScreeningResults:
    candidates, conflicts = problem.index.find_candidates(queries, neighbor_count), problem.conflicts
    k, label_count, leaves = problem.k, problem.label_count, allocate_leaves(candidates)
    capacity = len(leaves.row) * (len(conflicts.layers.ids) + 4)
    block, weight, neighbor_counts = np.empty((3, capacity), np.int64)
    escapes, closes_block, selected = np.empty((3, capacity), bool)
    max_weight = np.empty((min(capacity, MAX_DP_TABLE_CELLS // (k + 1)), k + 1), np.int64)
    label_buffers = np.zeros(label_count, np.int64), np.zeros(label_count, bool)
    workspace = Workspace(
        allocate_nodes(capacity),
        escapes,
        block,
        closes_block,
        weight,
        neighbor_counts,
        selected,
        max_weight,
        *label_buffers,
    )
    is_possible, is_undecided = np.zeros((2, len(queries), label_count + 1), bool)
    neighbor_rows, neighbor_labels = np.full((2, 2 * len(queries), k), UNSET)
    results = ScreeningResults(
        np.empty(len(queries), np.int64), is_possible, is_undecided, neighbor_rows, neighbor_labels
    )
    table = ChainTable(
        problem.cells,
        problem.labels,
        conflicts.layers,
        conflicts.non_chain_mask,
        conflicts.conflict_mask,
        k,
        problem.any_ties,
    )
    _screen_batch(table, queries, candidates, leaves, workspace, results)
    return results


def screen_batch(
    table: ChainTable,
    queries: FloatArray,
    candidates: Candidates,
    leaves: Leaves,
    workspace: Workspace,
    results: ScreeningResults,
) -> None:
    for query_index in range(len(queries)):
        listed_count = gather_leaves(
            table.cells, table.any_ties, queries[query_index], candidates, query_index, leaves
        )
        leaf_count, fixed_count = 0, 0
        while (
            leaf_count < listed_count
            and fixed_count < table.k
            and not table.non_chain_mask[leaves.row[leaf_count]]
        ):
            fixed_count += (
                leaves.far_leaf[leaf_count] == leaf_count and not table.conflict_mask[leaves.row[leaf_count]]
            )
            leaf_count += 1
        is_complete = leaf_count == listed_count and candidates.cutoff_key[query_index] == math.inf
        results.state[query_index] = NEEDS_SOLVER if leaf_count < listed_count else NEEDS_CANDIDATES
        if leaf_count > 0:
            shape = _build_local_tree(table, leaves, leaf_count, is_complete, workspace)
            if shape.block_count == 0 and shape.node_count > len(workspace.max_weight):
                results.state[query_index] = NEEDS_SOLVER
            elif _try_labels(table, shape, workspace, results, query_index):
                results.state[query_index] = DECIDED


def _build_local_tree(
    table: ChainTable, leaves: Leaves, leaf_count: int, is_complete: bool, workspace: Workspace
) -> TreeShape:
    nodes = workspace.nodes
    for leaf in range(leaf_count):
        nodes.row[leaf], workspace.escapes[leaf] = leaves.row[leaf], leaves.far_leaf[leaf] >= leaf_count
    node_count = build_tree(table.layers, workspace.escapes, leaf_count, nodes, leaves.sort_buffers)
    # A block is a subtree of choices. `neighbor_counts` stores its last leaf; unlisted leaves come last.
    for node in range(node_count - 1, -1, -1):
        parent = nodes.parent[node]
        is_under_choice = parent != NO_NODE and nodes.is_choice[parent]
        if is_under_choice and nodes.left[node] != NO_NODE and not nodes.is_choice[node]:
            return TreeShape(leaf_count, node_count, 0, is_complete)
        workspace.block[node] = workspace.block[parent] if is_under_choice else node
        workspace.neighbor_counts[node] = NO_NODE
    for node in range(node_count):
        if nodes.left[node] == NO_NODE:
            workspace.neighbor_counts[workspace.block[node]] = node
        workspace.weight[node] = NO_NODE
    block_count = 0
    for leaf in range(leaf_count):
        block_root = workspace.block[leaf]
        if workspace.weight[block_root] == NO_NODE:
            workspace.weight[block_root] = block_count
            block_count += 1
        workspace.block[leaf], workspace.closes_block[leaf] = (
            workspace.weight[block_root],
            workspace.neighbor_counts[block_root] == leaf,
        )
    return TreeShape(leaf_count, node_count, block_count, is_complete)


def _try_labels(
    table: ChainTable, shape: TreeShape, workspace: Workspace, results: ScreeningResults, query_index: int
) -> bool:
    """Mark the labels that can lead or tie in `results`. Return False if farther leaves are required."""
    label_count = len(workspace.votes)
    target_label, baseline_label, first_top_label, attempt_count, is_closed = UNSET, UNSET, UNSET, 0, False
    while target_label < label_count:
        margin, closing_leaf_count = _maximize_margin(table, shape, workspace, target_label, baseline_label)
        if margin == NO_WORLD:
            return False
        if margin >= 0:
            has_counterexample = results.neighbor_rows[2 * query_index + 1][0] != UNSET
            world = (
                2 * query_index
                if target_label == UNSET
                else UNSET
                if has_counterexample
                else 2 * query_index + 1
            )
            baseline_label = _count_votes(
                table, shape, workspace, target_label, baseline_label, results, query_index, world
            )
        if target_label == UNSET:
            first_top_label, is_closed = baseline_label, shape.is_complete or closing_leaf_count > 0
            _mark_present_labels(
                table.labels, workspace, closing_leaf_count if closing_leaf_count > 0 else shape.leaf_count
            )
        elif margin >= 0 and not results.possible[query_index][target_label]:
            attempt_count += 1
            if attempt_count < MAX_ATTEMPTS:
                continue
            results.undecided[query_index][target_label] = True
        target_label, baseline_label, attempt_count = target_label + 1, first_top_label, 0
        while target_label < label_count and (
            results.possible[query_index][target_label] or not workspace.is_present[target_label]
        ):
            target_label += 1
    is_every_label_possible = True
    for label in range(label_count):
        results.undecided[query_index][label] = (
            results.undecided[query_index][label] and not results.possible[query_index][label]
        )
        is_every_label_possible = is_every_label_possible and results.possible[query_index][label]
    return is_closed or is_every_label_possible


def _maximize_margin(
    table: ChainTable, shape: TreeShape, workspace: Workspace, target_label: int, baseline_label: int
) -> tuple[int, int]:
    buffers: Any = workspace  # the kernels' sequence types do not accept NumPy arrays
    nodes, leaf_count, node_count = buffers.nodes, shape.leaf_count, shape.node_count
    for leaf in range(leaf_count):
        vote = _choose_label(table.labels, nodes.row[leaf], target_label, baseline_label)
        workspace.weight[leaf] = 1 if vote == target_label else -1 if vote == baseline_label else 0
    weight, neighbor_counts, selected = buffers.weight[:leaf_count], buffers.neighbor_counts, buffers.selected
    if shape.block_count > 0:
        k = min(table.k, shape.block_count) if shape.is_complete else table.k
        return compute_key_margin(
            buffers.block[:leaf_count],
            buffers.closes_block[:leaf_count],
            weight,
            k,
            neighbor_counts[:leaf_count],
            selected[:leaf_count],
        )
    tree = RepairTree(
        nodes.left[:node_count],
        nodes.right[:node_count],
        nodes.parent[:node_count],
        nodes.is_choice[:node_count],
    )
    return compute_chain_margin(
        tree,
        weight,
        table.k,
        shape.is_complete,
        buffers.max_weight[:node_count],
        neighbor_counts[:node_count],
        selected[:node_count],
    )


def _choose_label(labels: Labels, row: int, target_label: int, baseline_label: int) -> int:
    """Return the label of `row` that maximizes the margin of `target_label` over `baseline_label`."""
    code = int(labels.code[row])
    if code >= 0:
        return code
    if target_label != UNSET and labels.sets[-1 - code][target_label]:
        return target_label
    for label in range(labels.sets.shape[1]):
        if label != baseline_label and labels.sets[-1 - code][label]:
            return label
    return baseline_label


def _count_votes(
    table: ChainTable,
    shape: TreeShape,
    workspace: Workspace,
    target_label: int,
    baseline_label: int,
    results: ScreeningResults,
    query_index: int,
    world: int,
) -> int:
    """Mark the top labels of `workspace.selected` in `results`, and return the lowest of them.

    Unless `world` is UNSET, also store the neighbors and their labels at index `world` of `results`.
    """
    for label in range(len(workspace.votes)):
        workspace.votes[label] = 0
    neighbor_index, max_votes = 0, 0
    for leaf in range(shape.leaf_count):
        if neighbor_index < table.k and workspace.selected[leaf]:
            vote = _choose_label(table.labels, workspace.nodes.row[leaf], target_label, baseline_label)
            workspace.votes[vote] += 1
            max_votes = max(max_votes, workspace.votes[vote])
            if world != UNSET:
                (
                    results.neighbor_rows[world][neighbor_index],
                    results.neighbor_labels[world][neighbor_index],
                ) = workspace.nodes.row[leaf], vote
            neighbor_index += 1
    top_label = UNSET
    for label in range(len(workspace.votes) - 1, -1, -1):
        if workspace.votes[label] == max_votes:
            results.possible[query_index][label], top_label = True, label
    return top_label


def _mark_present_labels(labels: Labels, workspace: Workspace, leaf_count: int) -> None:
    for label in range(len(workspace.is_present)):
        workspace.is_present[label] = False
    for leaf in range(leaf_count):
        code = labels.code[workspace.nodes.row[leaf]]
        if code >= 0:
            workspace.is_present[code] = True
        else:
            for label in range(len(workspace.is_present)):
                workspace.is_present[label] = workspace.is_present[label] or labels.sets[-1 - code][label]


_screen_batch = compile_lazily(screen_batch)
