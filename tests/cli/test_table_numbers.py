"""Decimal marks and leading zeros give the same values in every table format."""

import csv

import openpyxl
import pandas as pd
import pytest

from provenn.errors import InputError
from provenn_cli.options import TableSource
from provenn_cli.tables import read_table, read_tables, write_table

FORMATS = ["csv", "tsv", "xlsx", "parquet"]


@pytest.fixture
def save_table(tmp_path):
    def save_columns(columns, suffix="csv", stem="table", separator=";"):
        path = tmp_path / f"{stem}.{suffix}"
        rows = [list(columns), *zip(*columns.values(), strict=True)]
        if suffix == "parquet":
            write_table(pd.DataFrame(columns), path)
        elif suffix == "xlsx":
            workbook = openpyxl.Workbook()
            for row in rows:
                workbook.active.append(row)
            workbook.save(path)
        else:
            with path.open("w", newline="") as file:
                csv.writer(file, delimiter="\t" if suffix == "tsv" else separator).writerows(rows)
        return str(path)

    return save_columns


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    ("lengths", "masses", "expected"),
    [
        (["39,1", "46,5"], ["3.750", "5.200"], [3750, 5200]),
        (["39,1", "46,5"], ["3,750", "5,200"], [3.75, 5.2]),
        (["39.1", "46.5"], ["3.750", "5.200"], [3.75, 5.2]),
        (["39.1", "46.5"], ["3,750", "5,200"], [3750, 5200]),
        (["39,1", "46,5"], ["1e-07", "0,5"], [1e-7, 0.5]),
        (["39,1", "46,5"], ["07", "8"], [7, 8]),
    ],
)
def test_text_cells_parse_identically_in_all_formats(save_table, suffix, lengths, masses, expected):
    table = read_table(save_table({"length": lengths, "mass": masses}, suffix))
    assert table.to_dict("list") == {"length": [39.1, 46.5], "mass": expected}


def test_numeric_xlsx_cells_keep_values_beside_text_cells(save_table):
    columns = {"a": ["39,1", 1.234, 7], "b": [3.125, "3.750", 0.0], "c": [1.5, "x", "y"], "d": [1.125] * 3}
    expected = {"a": [39.1, 1.234, 7], "b": [3.125, 3750, 0], "c": ["1.5", "x", "y"], "d": [1.125] * 3}
    assert read_table(save_table(columns, "xlsx")).to_dict("list") == expected


@pytest.mark.parametrize(
    ("columns", "suffix", "separator"),
    [
        ({"a": [1, 2], "b": ["48,137", "52,520"]}, "csv", ";"),
        ({"a": [1, 2], "b": ["48.137", "52.520"]}, "csv", ";"),
        ({"a": [1, 2], "b": ["48.137", "52.520"]}, "tsv", ""),
        ({"a": [1, 2], "b": ["48.137", "52.520"]}, "parquet", ""),
        ({"a": [1, 2], "b": ["48,137", "52,520"]}, "parquet", ""),
        ({"a": [39.1, 2.5], "b": ["48,137", "52,520"]}, "xlsx", ""),
        ({"a": [39.1, 2.5], "b": ["48.137", "52.520"]}, "xlsx", ""),
        ({"b": ["48,137", "52,520"]}, "csv", ";"),
    ],
)
def test_ambiguous_numbers_require_decimal_option(save_table, columns, suffix, separator):
    path = save_table(columns, suffix, separator=separator)
    with pytest.raises(InputError, match=r"'48.137'.*--decimal"):
        read_table(path)
    assert read_table(path, decimal=columns["b"][0][2])["b"].tolist() == [48.137, 52.52]


@pytest.mark.parametrize(("cell", "decimal"), [("48,137", "."), ("48.137", ",")])
def test_non_decimal_mark_separates_thousands(save_table, cell, decimal):
    assert read_table(save_table({"a": [1], "b": [cell]}), decimal=decimal)["b"].tolist() == [48137]


def test_cell_contradicting_decimal_option_is_rejected(save_table):
    with pytest.raises(InputError, match=r"'39\.1', but --decimal is ','"):
        read_table(save_table({"a": ["39.1"], "b": ["3.750"]}), decimal=",")


def test_unused_ambiguous_column_stays_text(save_table):
    [table] = read_tables([TableSource(save_table({"a": [1], "b": ["1.234"]}))], used_columns=["A"])
    assert table.to_dict("list") == {"a": [1], "b": ["1.234"]}


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    ("cells", "is_number"),
    [
        (["6", "07", "7", "23"], True),
        (["45", "07", "23"], True),
        (["007", "12", "100"], True),
        (["-07", "08", "9"], True),
        (["01234", "12345"], False),
        (["01234", "1234"], False),
        (["007", "123"], False),
        (["01", "02", "10"], False),
    ],
)
def test_leading_zeros_determine_column_type(save_table, suffix, cells, is_number):
    table = read_table(save_table({"a": cells, "b": [1] * len(cells)}, suffix))
    assert table["a"].tolist() == (list(map(int, cells)) if is_number else cells)


@pytest.mark.parametrize(
    ("train", "queries", "code_columns", "is_number"),
    [
        (["7", "23"], ["07", "08"], [], True),
        (["01", "02"], ["07", "10"], [], False),
        (["07", "7"], ["7", "8"], ["A"], False),
        (["7", "8"], ["07", "8"], ["a"], False),
    ],
)
def test_tables_agree_on_leading_zeros(save_table, train, queries, code_columns, is_number):
    paths = [save_table({"a": train}, stem="train"), save_table({"a": queries}, stem="queries")]
    tables = read_tables(list(map(TableSource, paths)), code_columns=code_columns)
    expected = [list(map(int, cells)) if is_number else cells for cells in (train, queries)]
    assert [table["a"].tolist() for table in tables] == expected


def test_quoted_decimal_commas_make_point_ambiguous(save_table):
    path = save_table({"length": ["39,1"], "mass": ["3.750"]}, separator=",")
    with pytest.raises(InputError, match="--decimal"):
        read_table(path)
    assert read_table(path, decimal=",")["mass"].tolist() == [3750]


def test_formulas_without_saved_values_are_rejected(save_table):
    path = save_table({"a": [1, 2], "empty": [None, None], "double": ["=A2*2", "=A3*2"]}, "xlsx")
    with pytest.raises(InputError, match="'double' contains formulas without saved values"):
        read_table(path)
    assert read_tables([TableSource(path)], used_columns=["a", "empty"])[0]["a"].tolist() == [1, 2]


def test_comment_above_two_integer_columns_is_not_header(tmp_path):
    (tmp_path / "table.csv").write_text("# points\n1,2\n3,4\n")
    assert read_table(tmp_path / "table.csv").to_dict("list") == {"0": [1, 3], "1": [2, 4]}
