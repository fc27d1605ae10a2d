"""Why each surviving mutant of a kernel changes no answer. A survivor without an entry fails `--mutants`."""

import linecache
from enum import StrEnum
from types import FunctionType
from typing import NamedTuple

from provenn_proofs.mutants.mutations import Mutation


class Kind(StrEnum):
    EQUIVALENT = "equivalent"  # the mutant computes the same results by the same algorithm
    SPEED = "affects only speed"  # it changes a heuristic or a bound, on which no answer depends


class Explanation(NamedTuple):
    kind: Kind
    reason: str
    line_fragments: tuple[str, ...]  # it covers the lines that contain one of these; all lines if it is empty

    def __str__(self) -> str:
        return f"{self.kind}: {self.reason}"


def _explain_equivalence(reason: str, *line_fragments: str) -> Explanation:
    return Explanation(Kind.EQUIVALENT, reason, line_fragments)


def _explain_heuristic(reason: str, *line_fragments: str) -> Explanation:
    return Explanation(Kind.SPEED, reason, line_fragments)


_PIVOT = "any key of the range is a correct pivot"
_SPLIT = "bounding boxes are computed after the splits, so any split is correct"
_QUERY_ORDER = "the leaf of a query determines only the query order and an estimate"
_RANKS = "`invert_permutation` validates the ranks, and any order of insertions or queries is correct"
_ESTIMATE = "a search with too small an estimate of the key limit is repeated"
_SPECIALIZATION = _explain_heuristic("all branches make the same call", "is_common_case", "len(")
_HAS_WEIGHTS = _explain_equivalence(
    "`weights` is empty or has at least three items", "len(workspace.weights)"
)
_FARTHER_ENDPOINT = _explain_equivalence(
    "where `high` is below the query, `low` is at least as far", "abs(high"
)
_INFINITE_ENDPOINT = "`create_interval` opens an infinite endpoint"

# The keys are module.function. The first explanation that covers a line applies.
EXPLANATIONS: dict[str, list[Explanation]] = {
    # Selection
    "quickselect.choose_pivot": [_explain_heuristic(_PIVOT)],
    "quickselect.find_median_of_three": [_explain_heuristic(_PIVOT)],
    "quickselect.find_group_median": [_explain_heuristic(_PIVOT)],
    "quickselect.gather_group_medians": [_explain_heuristic(_PIVOT)],
    "quickselect.quickselect": [
        _explain_heuristic("an iteration on a range of one key returns", "while high - low"),
        _explain_heuristic(_PIVOT, "budget", "gather_group_medians", "pivot_index"),
        _explain_heuristic("keys equal to the pivot may be on either side", "partition(", "middle == low"),
    ],
    "presort.rank_by_bucket_sort": [_explain_heuristic(_RANKS)],
    "presort.rank_by_comparison": [_explain_heuristic(_RANKS)],
    "presort.rank_by_counting_sort": [_explain_heuristic(_RANKS)],
    "presort.invert_permutation": [
        _explain_heuristic("an inverse that is not validated becomes the identity", "index", "valid_count")
    ],
    "candidate_buffer.flush_candidates": [_explain_heuristic("every ranking method is correct", "width")],
    "candidate_buffer.collect_candidates": [
        _explain_equivalence("the loop over an empty range does nothing", "first_lane >= stop_lane")
    ],
    "key_range.find_match_range": [
        _explain_heuristic("the caller tests each lane of the range", "max(stop_lane")
    ],
    # Construction
    "build.choose_split_dimension": [_explain_heuristic(_SPLIT)],
    "build.has_many_ties": [_explain_heuristic(_SPLIT)],
    "build.split_at_median": [_explain_heuristic(_SPLIT)],
    "build.partition_rows": [_explain_heuristic(_SPLIT, "leaf_parent", "node")],
    "bounding_boxes.compute_bounding_boxes": [_explain_heuristic("a larger box prunes less", "-math.inf")],
    # Nearest neighbors
    "minkowski.compute_box_axis_distance": [_FARTHER_ENDPOINT],
    "closest_point.compute_box_keys": [
        _explain_heuristic("a lower bound on fewer columns prunes less", "column)")
    ],
    "expand.find_descendant_range": [_explain_heuristic("every level covers the node", "while")],
    "expand.expand_node": [
        _explain_heuristic("any order of the stack is correct", "MAX_UNORDERED_PUSHES", "stack[best_index]")
    ],
    "search.search_nearest": [
        _explain_heuristic("a slot that is scanned twice is queued once", "start, stop = 0, 0"),
        _explain_heuristic("both methods of collecting candidates are correct", "is_sparse ="),
        _explain_heuristic("candidates may be flushed at any time", "is_tied ="),
        _explain_heuristic("the pruning test is valid at any time, and optional", "entry_count > last_index"),
        _explain_heuristic(
            "a node may be scanned, or expanded with any fanout",
            *("expansion_budget > 0", "split_dimensions[node] < 0", "node == 1"),
        ),
    ],
    "locate.find_query_leaves": [_explain_heuristic(_QUERY_ORDER)],
    "locate.locate_queries": [_explain_heuristic(_QUERY_ORDER, "query_leaves")],
    "batch.compute_root_fanout": [_explain_heuristic("a node may be expanded with any fanout")],
    "batch.estimate_nearest_key": [_explain_heuristic(_ESTIMATE)],
    "batch.search_with_estimate": [_explain_heuristic(_ESTIMATE, "retry_count", "key_estimate")],
    "batch.is_same_query": [_explain_heuristic("an equal query may be searched again", "is_equal = True")],
    "batch.search_queries": [
        _explain_heuristic("an equal query may be searched again", "position > 0"),
        _explain_heuristic(_ESTIMATE, "margin", "mean_last_key", "query_leaves"),
    ],
    "batch.search_batch": [_SPECIALIZATION],
    # Radius queries
    "minkowski.compute_farthest_axis_distance": [
        _FARTHER_ENDPOINT,
        _explain_heuristic("a smaller minimum distance gives a larger upper bound", "min_distance ="),
    ],
    "traversal.find_next_node": [_explain_equivalence("an odd number above 1 is above 2", "while")],
    "search.find_query_matches": [
        _explain_heuristic("a node that is not pruned has each key tested", "slot < stop and"),
        _explain_equivalence("the caller tests only the sign", "return -1"),
    ],
    "search.find_within_radius": [_SPECIALIZATION],
    "count.count_query_matches": [
        _explain_heuristic("a node that is not counted at once is scanned", "compute_farthest_key")
    ],
    "count.count_within_radius": [_SPECIALIZATION],
    "bin_count.bin_slots": [_HAS_WEIGHTS],
    "bin_count.compute_histogram": [
        _HAS_WEIGHTS,
        _explain_heuristic(
            "a node that is not counted at once is scanned, which only reorders the sum of its weights",
            "if max_key <=",
        ),
    ],
    "bin_count.count_radius_bins": [_SPECIALIZATION],
    # Intervals
    "transformers.round_lower_endpoint": [_explain_equivalence(_INFINITE_ENDPOINT, "IntervalBounds(lower")],
    "transformers.get_negative_part": [_explain_equivalence(_INFINITE_ENDPOINT, "-math.inf")],
    "transformers.apply_leaky_relu": [_explain_equivalence(_INFINITE_ENDPOINT, "math.inf")],
    "transformers.compute_maximum": [
        _explain_equivalence(_INFINITE_ENDPOINT, "math.inf"),
        _explain_equivalence("with one empty operand, the meet is empty too", "is_bottom(a)"),
    ],
    "transformers.scale_interval": [_explain_equivalence("a factor of 0 has returned earlier", "factor > 0")],
    "relaxation.apply_leaky_relu": [_explain_equivalence("both branches give 0 at 0", "z > 0")],
}


def format_kernel_name(function: FunctionType) -> str:
    return f"{function.__module__.rpartition('.')[2]}.{function.__name__}"


def find_explanation(function: FunctionType, mutation: Mutation) -> str | None:
    """Return the explanation that covers the line of `mutation` in the unmutated `function`, or None."""
    line = linecache.getline(function.__code__.co_filename, mutation.node.lineno)
    for explanation in EXPLANATIONS.get(format_kernel_name(function), ()):
        if any(fragment in line for fragment in explanation.line_fragments or ("",)):
            return str(explanation)
    return None
