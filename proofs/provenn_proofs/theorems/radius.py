"""Radius, pair and counting queries. Each theorem for all sizes holds for any Minkowski distance,
periodic or not.
"""

from provenn.kernels.distance.farthest_point import compute_farthest_key
from provenn.kernels.radius.bin_count import count_radius_bins
from provenn.kernels.radius.count import count_within_radius
from provenn.kernels.radius.search import find_within_radius
from provenn_proofs.result import Result, Verdict
from provenn_proofs.theorem import Theorem

_MAX_WEIGHTED_ROWS = 5
_BIN_WEIGHTS_SCOPE = (
    f"up to {_MAX_WEIGHTED_ROWS} points at 0, 1 or 2 on a line; 1, 2 or 4 leaves; 3 bins; p = 2"
)


def check_bin_weights() -> Result:
    """Run the check of the weight sums. Its module loads the compiler, so it is imported lazily."""
    from provenn_proofs.theorems import _bin_weights

    return _bin_weights.check_bin_weights(_MAX_WEIGHTED_ROWS, _BIN_WEIGHTS_SCOPE)


THEOREMS = [
    Theorem(
        "farthest_point",
        "No point of a node has a key above that of its bounding box's farthest point.",
        function=compute_farthest_key,
    ),
    Theorem(
        "ball_search",
        "A radius search lists exactly the points within the limit, once each, with their keys.",
        function=find_within_radius,
    ),
    Theorem(
        "ball_count",
        "A radius count equals the number of points within the limit.",
        function=count_within_radius,
    ),
    Theorem(
        "shell_count",
        "A count for multiple radii gives the number of points between consecutive radii.",
        function=count_radius_bins,
    ),
    Theorem(
        "bin_weights_in_reals",
        "For any real weights, each bin's sum is the total weight of its points. Rounding is not covered.",
        check=check_bin_weights,
        verdict=Verdict.BOUNDED,
        scope=_BIN_WEIGHTS_SCOPE,
    ),
]
