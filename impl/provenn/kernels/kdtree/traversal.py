"""Stackless left-to-right traversal of the tree, which visits the slots in ascending order."""

# crosshair: per_condition_timeout=1 max_uninteresting_iterations=30

from provenn.kernels.contracts import ensure, require
from provenn_spec import claim, decreases, invariant, modifies
from provenn_spec.neighbors.kdtree import Tree, has_shape, is_balanced, is_split_evenly


def count_visited_slots(tree: Tree, node: int) -> int:
    """Count the slots that precede `node` in the traversal. Node 0 denotes the end of the traversal."""
    return len(tree.rows) if node == 0 else tree.starts[node]


def bound_remaining_steps(tree: Tree, node: int) -> int:
    """Return the ranking function at `node`. It decreases when the traversal passes a slot or descends."""
    return (len(tree.rows) - count_visited_slots(tree, node)) * 2**32 + len(tree.starts) - node


@require(lambda tree, node: has_shape(tree) and is_balanced(tree) and 1 <= node < len(tree.starts))
@ensure(
    lambda tree, node, result: (
        0 <= result < len(tree.starts) and count_visited_slots(tree, result) == tree.stops[node]
    )
)
@modifies()
def find_next_node(tree: Tree, node: int) -> int:
    """Return the node whose slot range starts where that of `node` stops, or 0 if there is none."""
    ancestor = node
    while ancestor % 2 == 1 and ancestor > 1:
        invariant(lambda: 1 <= ancestor <= node and tree.stops[ancestor] == tree.stops[node])
        decreases(lambda: ancestor)
        claim(lambda: is_split_evenly(tree, ancestor // 2))
        ancestor //= 2
    claim(lambda: ancestor == 1 or is_split_evenly(tree, ancestor // 2))
    return ancestor + 1 if ancestor > 1 else 0
