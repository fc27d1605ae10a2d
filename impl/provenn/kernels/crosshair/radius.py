"""CrossHair harnesses for the radius kernels, constructed as in `provenn.kernels.crosshair.knn`."""

import math

from provenn.compiler.contract_stripping import strip_contracts
from provenn.kernels.contracts import ensure, require
from provenn.kernels.crosshair.knn import (
    HARNESS_BLOCK_WIDTH,
    Triple,
    build_list_tree,
    has_small_values,
    register_samples,
)
from provenn.kernels.radius.bin_count import BinWorkspace, compute_histogram
from provenn.kernels.radius.count import count_query_matches
from provenn.kernels.radius.search import RadiusQueries, ResultRanges, find_query_matches
from provenn_spec.neighbors.metrics import Metric
from provenn_spec.neighbors.radius_queries import RadiusMatches

_find_query_matches, _count_query_matches = (
    strip_contracts(find_query_matches),
    strip_contracts(count_query_matches),
)
_compute_histogram = strip_contracts(compute_histogram)


@require(lambda values: has_small_values(values))
@ensure(lambda result: result)
def radius_search_is_correct(values: Triple) -> bool:
    # crosshair: per_condition_timeout=4
    tree, query, metric = build_list_tree([[float(value)] for value in values], 2), [0.0], Metric(1.0, [])
    expected_rows = [row for row in range(3) if -1 <= values[row] <= 1]
    matches, key_buffer, counts = RadiusMatches([0] * 3, [0.0] * 3), [0.0] * HARNESS_BLOCK_WIDTH, [0, 0]
    match_count = _find_query_matches(tree, 1, 0, query, metric, 1.0, key_buffer, matches, 0)
    _compute_histogram(
        tree,
        query,
        metric,
        BinWorkspace([-math.inf, 1.0, math.inf], [], key_buffer, [0] * HARNESS_BLOCK_WIDTH),
        counts,
        [0.0] * 2,
    )
    return (
        sorted(tree.rows[slot] for slot in matches.slots[:match_count]) == expected_rows
        and _count_query_matches(tree, query, metric, 1.0, key_buffer) == len(expected_rows)
        and counts == [len(expected_rows), 3 - len(expected_rows)]
    )


register_samples(
    RadiusMatches([0, 0], [0.0, 0.0]),
    RadiusQueries([[0.5]], [1.0], [0], [1]),
    ResultRanges([0], [0]),
    BinWorkspace([-math.inf, 1.0, math.inf], [], [0.0], [0]),
)
