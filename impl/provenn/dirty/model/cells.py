"""Features and labels with uncertain cells, and the minimum and maximum distance of a row from a query."""

import math
from typing import NamedTuple

import numpy as np

from provenn._core.arrays import BoolArray, FloatArray, IntArray
from provenn.compiler import compile_lazily
from provenn.kernels.distance.minkowski import accumulate_key


class Cells(NamedTuple):
    """The feature matrix. Each uncertain cell has a domain: a list of options, each a closed interval."""

    values: FloatArray  # [row][column]: a number, a category's code, or NaN for an uncertain cell
    uncertain_offsets: IntArray  # [row]: the number of uncertain cells before the row
    domain: IntArray  # [uncertain cell], in row order
    option_offsets: IntArray  # [domain]: the index of its first option
    low: FloatArray  # [option]
    high: FloatArray
    scale: FloatArray  # [column]: its divisor
    is_category: BoolArray
    p: float
    column_epsilon: FloatArray  # [column]: the relative rounding error of its values; 0 compares keys exactly
    tie_epsilon: float  # the maximum of `column_epsilon`

    def get_options(self, row: int, column: int) -> list[tuple[float, float]]:
        value = self.values[row, column]
        if not math.isnan(value):
            return [(value, value)]
        domain = self.domain[self.uncertain_offsets[row] + np.isnan(self.values[row, :column]).sum()]
        option_slice = slice(self.option_offsets[domain], self.option_offsets[domain + 1])
        return list(zip(self.low[option_slice].tolist(), self.high[option_slice].tolist(), strict=True))

    def complete_rows(self, rows: IntArray, query: FloatArray, is_farthest: BoolArray) -> FloatArray:
        """Return the values of `rows`, completed nearest to `query`, or farthest where `is_farthest`."""
        values = self.values[rows]
        _fill_uncertain_cells(self, rows.astype(np.int64), query, is_farthest, values)
        return values

    def compute_keys(self, values: FloatArray, query: FloatArray) -> FloatArray:
        """Return the distance keys from `query` of the complete rows in `values`."""
        keys = np.empty(len(values))
        _compute_row_keys(self._replace(values=np.ascontiguousarray(values)), query, keys)
        return keys

    def widen_keys(self, keys: FloatArray, query: FloatArray) -> FloatArray:
        """Return, for each of `keys`, the largest key from `query` that equals it up to rounding error."""
        widened_keys = keys.copy()
        _widen_keys_in_place(self, query, widened_keys)
        return widened_keys


class Labels(NamedTuple):
    code: IntArray  # [row]: its label, or -1 - s if it has any label of set s
    sets: BoolArray  # [set][label]

    def get_options(self, row: int) -> list[int]:
        code = int(self.code[row])
        return [code] if code >= 0 else np.flatnonzero(self.sets[-1 - code]).tolist()


def compute_axis_distance(cells: Cells, column: int, value: float, target: float) -> float:
    if cells.is_category[column]:
        return 0.0 if value == target else float(1.0 / cells.scale[column])
    return float(abs(value / cells.scale[column] - target / cells.scale[column]))


def find_extreme_value(cells: Cells, cell: int, column: int, target: float, is_farthest: bool) -> float:
    """Return the value of the uncertain `cell` that is nearest to `target`, or farthest if `is_farthest`."""
    domain = cells.domain[cell]
    best_value, best_distance = math.nan, -1.0 if is_farthest else math.inf
    for option in range(cells.option_offsets[domain], cells.option_offsets[domain + 1]):
        low, high = cells.low[option], cells.high[option]
        value = min(max(target, low), high)
        if is_farthest:
            value = (
                low
                if compute_axis_distance(cells, column, low, target)
                > compute_axis_distance(cells, column, high, target)
                else high
            )
        distance = compute_axis_distance(cells, column, value, target)
        if distance > best_distance if is_farthest else distance < best_distance:
            best_value, best_distance = value, distance
    return best_value


def compute_row_key(cells: Cells, row: int, query: FloatArray, is_farthest: bool) -> float:
    """Return the minimum key from `query` to `row`, or the maximum if `is_farthest`.

    Each accumulation step is monotone under rounding, so the bound applies to the computed keys.
    """
    key, uncertain_count = 0.0, 0
    for column in range(len(query)):
        value = cells.values[row][column]
        if math.isnan(value):
            value = find_extreme_value(
                cells, cells.uncertain_offsets[row] + uncertain_count, column, query[column], is_farthest
            )
            uncertain_count += 1
        axis_distance = compute_axis_distance(cells, column, value, query[column])
        key = accumulate_key(key, axis_distance, cells.p)
        if cells.is_category[column]:  # two one-hot columns differ
            key = accumulate_key(key, axis_distance, cells.p)
    return key


def compute_coordinate_error(cells: Cells, query: FloatArray) -> float:
    """Return the sum of the scaled numeric features of `query`, each times its `column_epsilon`."""
    coordinate_error = 0.0
    for column in range(len(query)):
        if not cells.is_category[column]:
            coordinate_error += cells.column_epsilon[column] * abs(query[column] / cells.scale[column])
    return coordinate_error


def widen_key(cells: Cells, key: float, coordinate_error: float) -> float:
    """Return an upper bound on the key of a row whose distance equals that of `key` before rounding.

    0.1 and 0.3 are equally far from 0.2, but their float keys differ. Parsing and scaling perturb a
    coordinate in proportion to its magnitude, which is at most the query's (see `coordinate_error`) plus the
    distance. Each accumulation step adds an error in proportion to the key.
    """
    if cells.tie_epsilon == 0.0 or key == math.inf:
        return key
    distance_error = 4.0 * coordinate_error
    key_error = distance_error * (2.0 * math.sqrt(key) + distance_error) if cells.p == 2.0 else distance_error
    step_count = 2 * len(cells.scale) + 8
    return key + key_error + cells.tie_epsilon * step_count * key


def widen_keys_in_place(cells: Cells, query: FloatArray, keys: FloatArray) -> None:
    coordinate_error = compute_coordinate_error(cells, query)
    for index in range(len(keys)):
        keys[index] = widen_key(cells, keys[index], coordinate_error)


def fill_uncertain_cells(
    cells: Cells, rows: IntArray, query: FloatArray, is_farthest: BoolArray, values: FloatArray
) -> None:
    for i in range(len(rows)):
        cell = cells.uncertain_offsets[rows[i]]
        for column in range(len(query)):
            if math.isnan(values[i][column]):
                values[i][column] = find_extreme_value(cells, cell, column, query[column], is_farthest[i])
                cell += 1


def compute_row_keys(cells: Cells, query: FloatArray, keys: FloatArray) -> None:
    for row in range(len(keys)):
        keys[row] = compute_row_key(cells, row, query, False)


_fill_uncertain_cells = compile_lazily(fill_uncertain_cells)
_compute_row_keys = compile_lazily(compute_row_keys)
_widen_keys_in_place = compile_lazily(widen_keys_in_place)
