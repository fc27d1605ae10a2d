"""A parsed training table, and the conversion of queries and worlds to and from its numeric form."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from provenn import limits
from provenn._core.arrays import FloatArray
from provenn._core.columns import find_column
from provenn.dirty.model.worlds import World
from provenn.dirty.table.cell_parser import CellParser, create_unparsable_error
from provenn.dirty.table.features import Column
from provenn.errors import InputError

TRAIN, QUERIES = "the training table", "the queries"


@dataclass(frozen=True, eq=False)
class DirtyTable:
    """A parsed training table, excluding the rows that were dropped as unparsable."""

    frame: pd.DataFrame
    features: list[Column]
    label: Column
    scale: FloatArray
    parser: CellParser
    unparsable: str

    @property
    def columns(self) -> list[Column]:
        """The feature columns, followed by the label column."""
        return [*self.features, self.label]

    def parse_points(self, queries: pd.DataFrame, source_name: str = QUERIES) -> FloatArray:
        """Return the features of `queries`, with NaN where a cell is missing or treated as missing."""
        points = np.empty((len(queries), len(self.features)))
        for index, feature in enumerate(self.features):
            column = queries[find_column(feature.name, queries.columns, source_name)]
            if feature.categories is not None:
                points[:, index] = feature.encode_queries(column, self.parser, source_name)
            elif feature.time_axis is not None:
                points[:, index] = feature.time_axis.read_column(column, self.parser, source_name)
            else:
                points[:, index], is_unparsable = self.parser.parse_numbers(column, source_name)
                if is_unparsable.any() and self.unparsable == "error":
                    raise create_unparsable_error(column, is_unparsable, source_name)
        self.validate_magnitude(compute_max_magnitude(points), source_name)
        return points

    def encode_points(self, points: FloatArray) -> FloatArray:
        """Return `points` scaled, with a one-hot column per category and one for unseen categories."""
        blocks = []
        for feature, values, scale in zip(self.features, points.T, self.scale, strict=True):
            block = values[:, None]
            if feature.categories is not None:
                block = np.where(np.isnan(block), np.nan, block == np.arange(len(feature.categories) + 1))
            blocks.append(block / scale)
        return np.hstack(blocks)

    def decode_world(self, world: World) -> pd.DataFrame:
        """Return the training rows of `world` as a frame, with the uncertain cells set to its values."""
        frame = self.frame.iloc[world.rows].copy()
        for column, values in zip(self.columns, (*world.values.T, world.labels), strict=True):
            is_text = column.categories is None and frame[column.name].dtype.kind == "O"
            if (
                is_text
                or (values[world.rows] != column.values[world.rows]).any()
                or frame[column.name].dtype == object
            ):
                frame[column.name] = column.decode_values(values[world.rows])
        return frame

    def validate_magnitude(self, magnitude: float, source_name: str) -> None:
        """Raise InputError if a feature of this `magnitude` could overflow a squared distance."""
        if max(magnitude, 1.0) / float(self.scale.min()) > limits.MAX_SCALED_FEATURE:
            raise InputError(
                f"Scaled features of {source_name} must stay within {limits.MAX_SCALED_FEATURE:g} of zero."
            )


def compute_max_magnitude(values: FloatArray) -> float:
    """Return the largest absolute value in `values`, ignoring NaN."""
    return float(max(np.fmax.reduce(values, None, initial=0.0), -np.fmin.reduce(values, None, initial=0.0)))
