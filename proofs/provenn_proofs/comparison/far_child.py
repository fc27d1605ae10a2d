"""The cost of the order in which Coq's `knn` visits children, on a model of its tree and search.

When the query lies right of a node, Coq searches the left child first. Its theorems hold either way.
"""

import math
import random
from bisect import insort
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

Point = Sequence[int]
POINT_COUNTS = (100, 1_000, 10_000)
NEIGHBOR_COUNT, QUERY_COUNT, COORDINATE_RANGE = 5, 30, 1_000_000


class Node(NamedTuple):
    axis: int
    point: Point
    left: Node | None
    right: Node | None


class VisitCounts(NamedTuple):
    """The mean number of nodes expanded per query, in a tree of `points` points."""

    points: int
    as_written: float
    near_first: float


def _select_by_rank(points: list[Point], rank: int, axis: int) -> tuple[list[Point], Point, list[Point]]:
    pivot, *remaining = points
    smaller = [point for point in remaining if point[axis] < pivot[axis]]
    equal = [point for point in remaining if point[axis] == pivot[axis]]
    larger = [point for point in remaining if point[axis] > pivot[axis]]
    if (offset := rank - len(smaller)) < 0:
        lower_points, selected, upper_points = _select_by_rank(smaller, rank, axis)
        return lower_points, selected, [*upper_points, pivot, *equal, *larger]
    if offset > len(equal):
        lower_points, selected, upper_points = _select_by_rank(larger, offset - len(equal) - 1, axis)
        return [*lower_points, *smaller, pivot, *equal], selected, upper_points
    return smaller + equal[:offset], pivot, equal[offset:] + larger


def build_tree(points: list[Point], axis: int = 0) -> Node | None:
    if not points:
        return None
    lower_points, median, upper_points = _select_by_rank(points, len(points) // 2, axis)
    next_axis = (axis + 1) % len(median)
    return Node(axis, median, build_tree(lower_points, next_axis), build_tree(upper_points, next_axis))


def search_tree(tree: Node | None, query: Point, k: int, near_first: bool) -> tuple[list[int], int]:
    """Return the `k` smallest Manhattan distances from `query`, and the number of nodes expanded."""
    distances: list[int] = []

    def visit_node(node: Node | None, box_lower: list[float], box_upper: list[float]) -> int:
        box_distance = sum(
            max(low - x, 0, x - high) for low, x, high in zip(box_lower, query, box_upper, strict=True)
        )
        if node is None or (len(distances) >= k and distances[-1] < box_distance):
            return 0
        insort(distances, sum(abs(x - y) for x, y in zip(node.point, query, strict=True)))
        del distances[k:]
        axis, split_value = node.axis, node.point[node.axis]
        left = node.left, box_lower, [*box_upper[:axis], split_value, *box_upper[axis + 1 :]]
        right = node.right, [*box_lower[:axis], split_value, *box_lower[axis + 1 :]], box_upper
        far, near = (left, right) if split_value <= query[axis] else (right, left)
        return 1 + sum(visit_node(*child) for child in ((near, far) if near_first else (far, near)))

    return distances, visit_node(tree, [-math.inf] * len(query), [math.inf] * len(query))


def measure(point_count: int) -> VisitCounts:
    """Count the nodes that each order expands, on `point_count` seeded uniform points in the plane."""
    rng = random.Random(point_count)
    points: list[Point] = [
        (rng.randrange(COORDINATE_RANGE), rng.randrange(COORDINATE_RANGE))
        for _ in range(point_count + QUERY_COUNT)
    ]
    tree = build_tree(points[:point_count])
    means = (
        fmean(search_tree(tree, query, NEIGHBOR_COUNT, near_first)[1] for query in points[point_count:])
        for near_first in (False, True)
    )
    return VisitCounts(point_count, *means)
