"""Detection of data frames, and their conversion to pandas. Importing this module does not import pandas."""

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any, Protocol, TypeIs

import numpy as np

if TYPE_CHECKING:
    import pandas as pd


class DataFrameLike(Protocol):
    """A table with named columns, such as a pandas or Polars data frame."""

    @property
    def columns(self) -> Iterable[Hashable]: ...

    def __getitem__(self, name: Any, /) -> Any: ...


def is_dataframe(value: object) -> TypeIs[DataFrameLike]:
    """Return whether `value` has a `columns` attribute.

    The type is tested first, because `columns` of a Polars LazyFrame resolves its schema and warns.
    """
    return hasattr(type(value), "columns") or hasattr(value, "columns")


def convert_to_pandas(table: DataFrameLike) -> pd.DataFrame:
    """Return `table` itself if it is a pandas frame, and otherwise a frame with the same columns."""
    import pandas as pd

    if isinstance(table, pd.DataFrame):
        return table
    if hasattr(table, "collect"):
        table = table.collect()
    if hasattr(table, "iter_columns"):
        return pd.DataFrame({column.name: _convert_polars_column(column) for column in table.iter_columns()})
    return pd.DataFrame({name: np.asarray(table[name]) for name in table.columns})


def _convert_polars_column(column: Any) -> object:
    """Convert the Polars series `column` without `to_pandas`, which requires pyarrow."""
    import pandas as pd

    if column.dtype.is_integer() and column.null_count():
        return pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), column.is_null().to_numpy())
    if column.dtype.is_nested():
        cells = column.to_list()
        if (inner_type := str(getattr(column.dtype, "inner", ""))) in ("Float16", "Float32"):
            cells = [None if cell is None else np.array(cell, inner_type.lower()) for cell in cells]
        return pd.Series(cells, dtype=object)
    if (type_name := column.dtype.base_type().__name__) == "Enum":
        return pd.Categorical(column.to_numpy(), column.dtype.categories.to_list())
    if type_name == "Categorical":
        return pd.Categorical(column.to_numpy())
    if type_name == "Datetime" and column.dtype.time_zone is not None:
        return pd.DatetimeIndex(column.to_numpy(), tz="UTC")
    return column.to_numpy()
