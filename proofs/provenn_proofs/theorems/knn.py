"""Exact k nearest neighbors, for every point count, dimension, leaf size and metric.

The proof of a kernel also establishes termination, in-bounds indexing and the absence of integer overflow.
"""

from provenn.kernels.distance.closest_point import compute_box_key, compute_box_keys
from provenn.kernels.distance.leaf_keys import compute_leaf_keys
from provenn.kernels.kdtree.batch import estimate_nearest_key, search_batch
from provenn.kernels.kdtree.build import assign_node_ranges, build_tree
from provenn.kernels.kdtree.locate import locate_queries
from provenn.kernels.kdtree.search import search_nearest
from provenn.kernels.selection.bounded_insert import insert_bounded
from provenn.kernels.selection.quickselect import partition, quickselect
from provenn_proofs.theorem import Theorem
from provenn_proofs.theorems import _knn_metrics as metrics
from provenn_proofs.theorems._knn_composition import count_result_rows, run_knn

_PRUNING_STATEMENT = "a bounding box's rounded key is at most the key of any point inside."

THEOREMS = [
    Theorem(
        "partition",
        "Partition permutes its range, with the keys below the pivot first.",
        "partitions_permutation",
        partition,
    ),
    Theorem(
        "quickselect",
        "Quickselect permutes its range, with no larger key before the rank and no smaller one after.",
        "quick_select_exists_correct",
        quickselect,
    ),
    Theorem(
        "bounded_insert",
        "A bounded queue stays sorted, grows by one until it is full, and evicts only its last entry.",
        "insert_bounded_relate, insert_bounded_*_preserve_max",
        insert_bounded,
    ),
    Theorem(
        "distance",
        "The keys that a search computes are the specification's Minkowski keys.",
        function=compute_leaf_keys,
    ),
    Theorem(
        "closest_point",
        "No point in a bounding box has a key below that of the box's closest point.",
        "cep_min_dist",
        compute_box_key,
    ),
    Theorem(
        "closest_points",
        "The closest-point bound holds for each bounding box of a vectorized block.",
        "cep_min_dist",
        compute_box_keys,
    ),
    Theorem(
        "manhattan", f"For p = 1, {_PRUNING_STATEMENT}", "manhattan_dist_wf", metrics.prove_manhattan_bound
    ),
    Theorem("euclidean", f"For p = 2, {_PRUNING_STATEMENT}", function=metrics.prove_euclidean_bound),
    Theorem("chebyshev", f"For p = infinity, {_PRUNING_STATEMENT}", function=metrics.prove_chebyshev_bound),
    Theorem("minkowski", f"For any p >= 1, {_PRUNING_STATEMENT}", function=metrics.prove_minkowski_bound),
    Theorem(
        "periodic",
        f"In a periodic box, for any p >= 1, {_PRUNING_STATEMENT}",
        function=metrics.prove_periodic_bound,
    ),
    Theorem(
        "balance",
        "The tree is complete, and the sizes of two siblings differ by at most one.",
        function=assign_node_ranges,
    ),
    Theorem(
        "build",
        "The tree stores each row of the data once, and each node's bounding box contains its points.",
        "build_kdtree_bounded, build_kdtree_contents_perm",
        build_tree,
    ),
    Theorem(
        "search",
        "A search of any bounded tree lists its k smallest points by (key, row), in that order.",
        "knn_full_relate_gen",
        search_nearest,
    ),
    Theorem(
        "query_order", "The search order of the queries is a permutation of them.", function=locate_queries
    ),
    Theorem(
        "key_estimate_contract",
        "The estimate of a key limit writes only to its key buffer. Its value affects no result.",
        function=estimate_nearest_key,
    ),
    Theorem(
        "batch_search",
        "Each selected query gets the result of `search`, for any estimate of its key limit.",
        function=search_batch,
    ),
    Theorem(
        "knn",
        "Build and search give each query the k nearest rows, nearest first, with ties to the lower row.",
        "knn_search_build_kdtree_correct",
        run_knn,
    ),
    Theorem(
        "knn_size",
        "With an infinite key limit, a k-nearest-neighbor result has min(k, n) rows.",
        "knn_search_build_size_gen",
        count_result_rows,
    ),
]
