"""Resolves the decimal mark of each column, from --decimal, its own cells or the other columns."""

from dataclasses import dataclass

from provenn.errors import InputError
from provenn_cli.options import DecimalEvidence
from provenn_cli.tables.cell_types import (
    AMBIGUOUS_TYPES,
    DECIMAL_MARK_TYPES,
    INTEGER_TYPES,
    CellType,
    classify_cells,
)
from provenn_cli.tables.parse_options import ParseOptions

DECIMAL_ADVICE = "Give --decimal . or --decimal , (once for all input files, or once for each)."


@dataclass(frozen=True)
class DecimalMarkResolver:
    """Resolves decimal marks in one file. `file_marks` is the union of its columns' unambiguous marks."""

    options: ParseOptions
    file_marks: CellType
    is_comma_separated: bool

    def resolve_mark(self, name: str, cells: list[str], cell_types: CellType) -> CellType | None:
        """Return POINT or COMMA for column `name`, or None if its `cells` must stay text."""
        options, column_marks = self.options, cell_types & DECIMAL_MARK_TYPES
        requested_mark = options.decimal_mark
        if requested_mark and (conflict := column_marks & ~requested_mark) and options.is_used(name):
            raise InputError(
                f"column {name!r} contains {_find_cell(cells, conflict)!r}, but --decimal is "
                f"'{options.source.decimal}'. If the input files differ, give --decimal once for each."
            )
        if column_marks == CellType.COMMA and options.is_used(name):
            options.decimal_evidence.comma_source = options.source.name
        if column_marks:
            return None if column_marks == DECIMAL_MARK_TYPES else column_marks
        if CellType.LONG_INTEGER in cell_types and cell_types not in INTEGER_TYPES:
            return None
        if requested_mark or not cell_types & AMBIGUOUS_TYPES:
            return requested_mark or CellType.POINT
        return self._resolve_ambiguous_mark(name, _find_cell(cells, AMBIGUOUS_TYPES), cell_types)

    def _resolve_ambiguous_mark(self, name: str, example: str, cell_types: CellType) -> CellType | None:
        has_only_commas, options = self.file_marks == CellType.COMMA, self.options
        if self.file_marks == CellType.POINT or (has_only_commas and not self.is_comma_separated):
            return self.file_marks
        reason = f"in column {name!r}, the mark in {example!r} may separate decimals or thousands"
        # Commas between fields imply a decimal point, unless the only decimal mark in the file is a comma.
        if self.is_comma_separated and not has_only_commas and CellType.COMMA_OR_THOUSANDS not in cell_types:
            if options.is_used(name) and not self.file_marks:
                options.decimal_evidence.assumed_point = f"{options.source.name}: {reason}"
            return CellType.POINT
        if options.is_used(name):
            raise InputError(f"{reason}. {DECIMAL_ADVICE}")
        return None


def validate_consistent_marks(evidence: DecimalEvidence) -> None:
    """Raise InputError if a decimal point was assumed for one file while another has decimal commas."""
    if evidence.assumed_point and evidence.comma_source:
        raise InputError(
            f"Cannot read {evidence.assumed_point}, and {evidence.comma_source} has decimal commas. "
            + DECIMAL_ADVICE
        )


def _find_cell(cells: list[str], cell_types: CellType) -> str:
    return next(cell for cell in cells if classify_cells([cell]) in cell_types)
