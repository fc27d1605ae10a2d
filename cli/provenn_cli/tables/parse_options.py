"""The options that control how one table is parsed."""

from dataclasses import dataclass

from provenn._core.columns import normalize_name
from provenn_cli.options import DecimalEvidence, TableSource
from provenn_cli.tables.cell_types import CellType


@dataclass(frozen=True)
class ParseOptions:
    """The options for parsing `source`. The sets of column names contain results of `normalize_name`."""

    source: TableSource
    decimal_evidence: DecimalEvidence
    has_header: bool = True  # if False, every row is data; otherwise a header is detected
    used_columns: frozenset[str] | None = None  # where an ambiguous number is an error; None means all
    code_columns: frozenset[str] = frozenset()  # labels and keys, in which 07 and 7, or 1.1 and 1.10, differ
    number_columns: frozenset[str] = frozenset()  # numeric in the training table
    keep_float_dtypes: bool = False  # if False, float16 and float32 columns become float64

    @property
    def decimal_mark(self) -> CellType | None:
        """The `CellType` of the --decimal value, or None if the option is absent."""
        return {".": CellType.POINT, ",": CellType.COMMA}.get(self.source.decimal or "")

    def is_used(self, name: str) -> bool:
        return self.used_columns is None or normalize_name(name) in self.used_columns

    def is_code_column(self, name: str) -> bool:
        return normalize_name(name) in self.code_columns
