"""The compiled loops of the filter. Scores only eliminate rows; proved kernels compute and rank the keys."""

import math
from typing import NamedTuple

from provenn._core.arrays import AnyArray, Float32Array, FloatArray, IndexArray, IntArray
from provenn.kernels.distance.point_key import compute_point_key
from provenn.kernels.selection.bounded_insert import insert_bounded
from provenn.neighbors.brute_force.error_bound import (
    MAX_SQUARED_NORM,
    compute_score_limit,
    compute_score_offset,
)
from provenn.neighbors.brute_force.tile import PANEL_ROWS, TILE_QUERIES, count_trailing_zeros, score_tile
from provenn_spec.neighbors.metrics import Metric


class Panels(NamedTuple):
    """The data in groups of PANEL_ROWS rows. `error_bound` defines y and z."""

    points: FloatArray  # of shape (rows, columns)
    packed_points: Float32Array  # [panel][column][lane] is y of row panel * PANEL_ROWS + lane
    offsets: Float32Array  # [panel][lane]; NaN after the last row, so that every comparison fails there
    scale: float
    metric: Metric


class Tiles(NamedTuple):
    """The queries in groups of TILE_QUERIES, and the output buffers of `score_tile`."""

    queries: FloatArray
    packed_queries: (
        Float32Array  # [tile][column][lane] is z of query tile * TILE_QUERIES + lane; -2 z for p = 2
    )
    squared_norms: FloatArray  # |z|^2 of each query
    score_limits: Float32Array  # the maximum score of a candidate; NaN after the last query
    scores: Float32Array
    masks: IntArray


def pack_points(
    points: FloatArray,
    center: FloatArray,
    scale: float,
    packed_points: Float32Array,
    squared_norms: FloatArray,
) -> None:
    """Round `points` to float32, in column-major groups. A point that is too large gets 0 and norm inf."""
    group_count, column_count, group_size = packed_points.shape
    for group in range(group_count):
        start = group * group_size
        lane_count = min(group_size, len(points) - start)
        for lane in range(lane_count):
            for column in range(column_count):
                packed_points[group][column][lane] = (points[start + lane][column] - center[column]) * scale
        for column in range(column_count):
            for lane in range(lane_count):
                squared_norms[start + lane] += (
                    packed_points[group][column][lane] * packed_points[group][column][lane]
                )
        for lane in range(lane_count):
            if squared_norms[start + lane] > MAX_SQUARED_NORM:
                squared_norms[start + lane] = math.inf
                for column in range(column_count):
                    packed_points[group][column][lane] = 0.0


def set_offsets(squared_norms: FloatArray, column_count: int, p: float, offsets: Float32Array) -> None:
    for row in range(len(squared_norms)):
        offsets[row] = compute_score_offset(squared_norms[row], column_count, p)


def set_score_limit(panels: Panels, tiles: Tiles, query: int, key: float) -> None:
    tiles.score_limits[query] = compute_score_limit(
        key, tiles.squared_norms[query], panels.scale, panels.points.shape[1], panels.metric.p
    )


def score_panel(panels: Panels, panel: int, tiles: Tiles, tile: int) -> bool:
    """Score `panel` against `tile`, and return whether any score is within its limit."""
    return bool(
        score_tile(
            panels.metric.p,
            panels.packed_points,
            panels.offsets,
            panel,
            tiles.packed_queries,
            tile,
            tiles.score_limits,
            tiles.scores,
            tiles.masks,
        )
    )


def scan_nearest(
    panels: Panels,
    panel_indices: IndexArray,
    tiles: Tiles,
    keys: FloatArray,
    rows: IntArray,
    queue_sizes: IntArray,
) -> int:
    """Insert the candidates in `panel_indices` into each query's queue. Return the count of keys computed."""
    last_rank, key_count = keys.shape[1] - 1, 0
    for query in range(len(keys)):
        set_score_limit(panels, tiles, query, keys[query][last_rank])
    for panel in panel_indices:
        for tile in range(len(tiles.packed_queries)):
            if not score_panel(panels, panel, tiles, tile):
                continue
            for query_lane in range(TILE_QUERIES):
                query, mask = tile * TILE_QUERIES + query_lane, tiles.masks[query_lane]
                while mask != 0:
                    lane = count_trailing_zeros(mask)
                    mask ^= 1 << lane
                    if tiles.scores[query_lane][lane] <= tiles.score_limits[query]:
                        row = panel * PANEL_ROWS + lane
                        key = compute_point_key(panels.points[row], tiles.queries[query], panels.metric)
                        queue_sizes[query] = insert_bounded(
                            keys[query], rows[query], queue_sizes[query], key, row
                        )
                        set_score_limit(panels, tiles, query, keys[query][last_rank])
                        key_count += 1
    return key_count


def scan_within(
    panels: Panels,
    panel_indices: IndexArray,
    tiles: Tiles,
    limits: FloatArray,
    query_indices: AnyArray,
    rows: IndexArray,
    keys: FloatArray,
) -> tuple[int, int]:
    """Write each (query, row, key) within `limits`, while the buffers have capacity for another panel.

    Return the number of matches and the number of panels scanned.
    """
    match_count = 0
    for query in range(len(limits)):
        set_score_limit(panels, tiles, query, limits[query])
    for i in range(len(panel_indices)):
        if match_count + PANEL_ROWS * len(limits) > len(rows):
            return match_count, i
        for tile in range(len(tiles.packed_queries)):
            if not score_panel(panels, panel_indices[i], tiles, tile):
                continue
            for query_lane in range(TILE_QUERIES):
                query, mask = tile * TILE_QUERIES + query_lane, tiles.masks[query_lane]
                while mask != 0:
                    lane = count_trailing_zeros(mask)
                    mask ^= 1 << lane
                    row = panel_indices[i] * PANEL_ROWS + lane
                    key = compute_point_key(panels.points[row], tiles.queries[query], panels.metric)
                    query_indices[match_count], rows[match_count], keys[match_count] = query, row, key
                    match_count += key <= limits[query]
    return match_count, len(panel_indices)
