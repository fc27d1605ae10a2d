"""A vectorizable search for the range of lanes whose keys are within a bound."""

# crosshair: per_condition_timeout=1.5

from provenn.kernels.contracts import ensure, require
from provenn_spec import Floats, invariant, modifies


def is_covering_range(
    key_buffer: Floats, lane_count: int, pruning_bound: float, first_lane: int, stop_lane: int
) -> bool:
    return (
        first_lane >= 0
        and stop_lane <= lane_count
        and all(first_lane <= i < stop_lane for i in range(lane_count) if key_buffer[i] <= pruning_bound)
    )


@require(lambda key_buffer: len(key_buffer) >= 1)
@ensure(
    lambda key_buffer, pruning_bound, result: is_covering_range(
        key_buffer, len(key_buffer), pruning_bound, result[0], result[1]
    )
)
@modifies()
def find_match_range(key_buffer: Floats, pruning_bound: float) -> tuple[int, int]:
    """Return a lane range that covers every key <= `pruning_bound`, or an empty range if there is none."""
    first_lane, stop_lane = len(key_buffer), 0
    for lane in range(len(key_buffer)):
        invariant(lambda: is_covering_range(key_buffer, lane, pruning_bound, first_lane, stop_lane))
        is_match = key_buffer[lane] <= pruning_bound
        first_lane, stop_lane = (
            min(first_lane, lane if is_match else len(key_buffer)),
            max(stop_lane, lane + 1 if is_match else 0),
        )
    return first_lane, stop_lane
