"""Times the k-d tree kernels under bounded model checking, which does not use loop invariants."""

import math
import time
from collections.abc import Iterator
from functools import partial

from benchmarks.harness import create_parser, format_duration, print_machine, print_table
from provenn.compiler.contract_stripping import strip_contracts
from provenn.kernels.contracts import ensure, require
from provenn.kernels.crosshair.knn import build_list_tree
from provenn.kernels.distance.closest_point import compute_box_key, compute_box_keys
from provenn.kernels.distance.leaf_keys import compute_leaf_keys
from provenn.kernels.kdtree.build import build_tree
from provenn.kernels.kdtree.search import Scratch, is_valid_scratch, search_nearest
from provenn.kernels.selection.bounded_insert import insert_bounded
from provenn.kernels.selection.quickselect import quickselect
from provenn_proofs import prove
from provenn_proofs.theorems._knn_composition import prove_search_result_is_knn
from provenn_spec import FloatRows, Floats, Ints, modifies, unaliased
from provenn_spec.neighbors.kdtree import Tree, has_contents, has_matching_shape, is_finite_matrix, is_tree
from provenn_spec.neighbors.knn import is_knn_result
from provenn_spec.neighbors.metrics import Metric, is_point
from provenn_spec.ordering import has_no_nan, is_partitioned_at, is_range_permutation

_quickselect = strip_contracts(quickselect)


@require(lambda keys, rank: has_no_nan(keys, 0, len(keys)) and 0 <= rank < len(keys))
@ensure(lambda result: result)
def check_quickselect(keys: Floats, rank: int) -> bool:
    key_count, old_keys, rows = len(keys), list(keys), list(range(len(keys)))
    _quickselect(keys, rows, 0, key_count, rank)
    return is_range_permutation(
        keys, rows, old_keys, list(range(key_count)), 0, key_count
    ) and is_partitioned_at(keys, 0, key_count, rank)


@require(lambda data: len(data) >= 1 and len(data[0]) == 2 and is_finite_matrix(data))
@ensure(lambda result: result)
def check_2d_build(data: FloatRows) -> bool:
    tree = build_list_tree(data, 2)
    return is_tree(tree) and has_contents(tree, data)


def has_two_leaves(data: FloatRows, tree: Tree, scratch: Scratch) -> bool:
    """Return whether the arrays are the smallest ones with which a search splits and prunes in 2-D."""
    return (
        has_matching_shape(tree, data)
        and is_valid_scratch(scratch, tree)
        and len(tree.points) == len(tree.split_dimensions) == 2
        and len(scratch.key_buffer) == len(scratch.candidates.keys) == 2
        and len(tree.points[0]) == len(data) + 1
        and len(tree.box_lower[0]) == 5
        and len(scratch.stack) == 3
        and len(scratch.sort_workspace.histogram) == 4
    )


@require(has_two_leaves)
@require(lambda data, split_keys, keys, rows: 1 <= len(keys) == len(rows) <= len(data) == len(split_keys))
@require(lambda data, tree: is_finite_matrix(data) and is_finite_matrix(tree.points))
@require(lambda query, metric: is_point(query, 2) and metric.p == 2.0 and len(metric.periods) == 0)
@ensure(
    lambda data, tree, query, metric, keys, rows: (
        prove_search_result_is_knn(data, tree, query, metric, math.inf, keys, rows) is None
        and is_knn_result(data, query, metric, math.inf, keys, rows)
    )
)
@unaliased
@modifies("tree", "split_keys", "keys", "rows", "scratch")
def check_2d_knn(
    data: FloatRows,
    tree: Tree,
    split_keys: Floats,
    query: Floats,
    metric: Metric,
    keys: Floats,
    rows: Ints,
    scratch: Scratch,
) -> None:
    build_tree(data, tree, split_keys)
    search_nearest(tree, 2, query, metric, math.inf, keys, rows, scratch)


# The search, the expansion of nodes and the queue are unrolled. These callees are proved and replaced.
KNN_CALLEES = (build_tree, compute_leaf_keys, compute_box_key, compute_box_keys, prove_search_result_is_knn)


def run_checks(is_quick: bool) -> Iterator[tuple[str, str, str, str]]:
    key_count, point_count = (4, 2) if is_quick else (7, 4)
    points = f"up to {point_count} points in 2 dimensions, 2 leaves"
    check_knn = partial(prove, check_2d_knn, 5, sizes={"data": (point_count, 2)}, modular=KNN_CALLEES)
    cases = [
        ("quickselect", f"up to {key_count} keys, every rank", partial(prove, check_quickselect, key_count)),
        ("bounded insert", "k up to 6", partial(prove, insert_bounded, 6)),
        ("build", points, partial(prove, check_2d_build, point_count)),
        ("KNN theorem", f"{points}, every k", check_knn),
    ]
    for name, scope, run_check in cases:
        start_time = time.process_time()
        result = run_check(timeout=3000)
        if not result:
            raise SystemExit(repr(result))
        yield name, scope, result.verdict, format_duration(time.process_time() - start_time)


def main() -> None:
    options = create_parser(__doc__).parse_args()
    print_machine("z3-solver")
    print_table("Bounded checks", ["Kernel", "Inputs", "Verdict", "CPU time"], run_checks(options.quick))


if __name__ == "__main__":
    main()
