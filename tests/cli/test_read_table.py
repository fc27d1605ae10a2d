"""Each format variant of a file parses to the same table, or raises an error that names the cause."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

from provenn._core.columns import (
    convert_to_matrix,
    find_column,
    find_spelling_variants,
    select_columns,
    select_default_features,
)
from provenn.errors import InputError
from provenn_cli.options import TableSource
from provenn_cli.tables import read_table, read_tables

CLEAN_CSV = "zip,city,size,n\n01234,Köln,1.5,1\n12345,Bonn,-2.25,2\n00999,Ulm,,3\n"
EXPECTED = {
    "zip": ["01234", "12345", "00999"],
    "city": ["Köln", "Bonn", "Ulm"],
    "size": [1.5, -2.25, None],
    "n": [1, 2, 3],
}
DECIMAL_COMMA_CSV = CLEAN_CSV.replace(",", ";").replace(".", ",")


def convert_to_lists(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


@pytest.fixture
def read_content(tmp_path):
    def write_and_read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, **options)

    return write_and_read


FORMAT_VARIANTS = {
    "clean": CLEAN_CSV,
    "tabs": CLEAN_CSV.replace(",", "\t"),
    "semicolons": CLEAN_CSV.replace(",", ";"),
    "decimal commas": DECIMAL_COMMA_CSV,
    "quoted decimal commas": CLEAN_CSV.replace("1.5", '"1,5"').replace("-2.25", '"-2,25"'),
    "byte-order mark": "\ufeff" + CLEAN_CSV,
    "crlf": CLEAN_CSV.replace("\n", "\r\n"),
    "cr": CLEAN_CSV.replace("\n", "\r"),
    "no last newline": CLEAN_CSV.rstrip(),
    "blank rows": "\n" + CLEAN_CSV.replace("\n", "\n\n"),
    "rows of separators": CLEAN_CSV.replace("\n", "\n,,,\n"),
    "rows of spaces": CLEAN_CSV.replace("\n", "\n  \n"),
    "title": "Sizes by city, 2024\n\n" + CLEAN_CSV,
    "padded title": "Sizes;;;\n;;;\n" + DECIMAL_COMMA_CSV,
    "declared separator": "sep=;\n" + DECIMAL_COMMA_CSV,
    "spaces": CLEAN_CSV.replace(",", " , "),
    "empty last column": CLEAN_CSV.replace("\n", ",\n"),
    "decomposed letters": CLEAN_CSV.replace("ö", "o\u0308"),
    "minus sign": CLEAN_CSV.replace("-", "\u2212"),
    "NA": CLEAN_CSV.replace(",,", ",NA,"),
}


@pytest.mark.parametrize("variant", FORMAT_VARIANTS)
def test_format_variants_match_clean_table(read_content, variant):
    assert convert_to_lists(read_content(FORMAT_VARIANTS[variant])) == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3 has 3 field"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3 has 2 field"),
        ('a,b\n1,2\n3,"4\n5,6\n', "quotation marks from line 3"),
        ("a,a\n1,2\n", "2 columns are named 'a'"),
        ("a;b\n1.234;1\n2.500;2\n", "decimals or thousands"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "totals"),
        (CLEAN_CSV.encode("cp1252"), "--encoding"),
        (CLEAN_CSV.encode("utf-16"), "--encoding"),
    ],
)
def test_malformed_file_error_names_cause(read_content, content, cause):
    with pytest.raises(InputError, match=cause):
        read_content(content)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encoding_option_decodes_file(read_content, encoding):
    assert convert_to_lists(read_content(CLEAN_CSV.encode(encoding), encoding=encoding)) == EXPECTED


def test_headerless_file_keeps_first_row(read_content):
    assert convert_to_lists(read_content("1.5,2\n3,4\n")) == {"0": [1.5, 3.0], "1": [2, 4]}


def test_floats_round_trip_exactly(read_content):
    values = np.random.default_rng(0).normal(size=300) * 10.0 ** np.arange(-150, 150)
    assert read_content("x\n" + "\n".join(map(repr, values.tolist())))["x"].tolist() == values.tolist()


def test_long_identifiers_and_country_code_na_stay_text(read_content):
    table = read_content("id,land\n12345678901234567891,NA\n12345678901234567892,DE\n")
    assert convert_to_lists(table) == {
        "id": ["12345678901234567891", "12345678901234567892"],
        "land": ["NA", "DE"],
    }


def test_late_cell_determines_column_type(read_content):
    assert read_content("zip\n" + "12345\n" * 30_000 + "01234\n")["zip"].iloc[[0, -1]].tolist() == [
        "12345",
        "01234",
    ]


def test_codes_are_text_in_all_tables_or_none(tmp_path):
    (tmp_path / "a.csv").write_text("zip,x\n01234,1\n12345,2\n")
    (tmp_path / "b.csv").write_text("X,ZIP\n1,12345\n2,\n")
    _, second_table = read_tables([TableSource(str(tmp_path / name)) for name in ("a.csv", "b.csv")])
    assert convert_to_lists(second_table) == {"X": [1, 2], "ZIP": ["12345", None]}


def test_workbook_reader_skips_title_and_selects_sheet(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [["Sizes"], [], list(EXPECTED), *zip(*EXPECTED.values(), strict=True)]:
        workbook.active.append(row)
    workbook.save(tmp_path / "one.xlsx")
    assert convert_to_lists(read_table(tmp_path / "one.xlsx")) == EXPECTED
    workbook.create_sheet("Notes").append(["text"])
    workbook.save(tmp_path / "two.xlsx")
    assert convert_to_lists(read_table(tmp_path / "two.xlsx")) == EXPECTED
    workbook["Notes"].append([1, 2])
    workbook.save(tmp_path / "two.xlsx")
    with pytest.raises(InputError, match="name one of its sheets"):
        read_table(tmp_path / "two.xlsx")
    assert convert_to_lists(read_table(f"{tmp_path}/two.xlsx::sheet")) == EXPECTED


def test_npy_never_unpickles(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}], dtype=object))
    with pytest.raises(InputError, match="array of numbers"):
        read_table(tmp_path / "objects.npy")


def test_path_with_wildcards_and_quotes_is_literal(read_content):
    read_content("x\n9\n", name="a1.csv")
    assert convert_to_lists(read_content("x\n1\n", name="a[1]'*.csv")) == {"x": [1]}


def test_column_lookup_ignores_case_and_order():
    frame = pd.DataFrame({"Petal Width": [1], "sepal_length": [2]})
    assert convert_to_lists(select_columns(frame, ["Sepal Length", "petal_width"])) == {
        "Sepal Length": [2],
        "petal_width": [1],
    }
    with pytest.raises(InputError, match="Did you mean 'Petal Width'"):
        find_column("petal widht", frame.columns)


def test_column_with_unparsable_cell_is_rejected(read_content):
    with pytest.raises(InputError, match="row 2, column 'a': '2 kg' is not a number"):
        select_default_features(read_content("a,b\n1,1\n2 kg,2\n3,3\n"))
    assert select_default_features(read_content(CLEAN_CSV)) == ["size", "n"]
    with pytest.raises(InputError, match="row 3, column 'size': the value is missing"):
        convert_to_matrix(read_content(CLEAN_CSV)[["size"]])


def test_boolean_column_with_missing_cell_is_feature(read_content):
    table = read_content("a,flag\n1,true\n2,\n3,FALSE\n")
    assert select_default_features(table) == ["a", "flag"]
    assert convert_to_matrix(table.dropna())[:, 1].tolist() == [1, 0]
    with pytest.raises(InputError, match="row 2, column 'flag': the value is missing"):
        convert_to_matrix(table)


def test_saved_index_is_not_feature(read_content):
    assert select_default_features(read_content(",a\n0,1.5\n1,2.5\n")) == ["a"]


def test_dates_with_dots_are_text(read_content):
    table = read_content("day,a\n13.01.2024,1\n14.01.2024,2\n")
    assert convert_to_lists(table) == {"day": ["13.01.2024", "14.01.2024"], "a": [1, 2]}
    with pytest.raises(InputError, match=r"'day' .* contains dates"):
        select_default_features(table)


@pytest.mark.parametrize("spelling", ["CAT", "cat.", "\uff43at"])
def test_spelling_variants_are_detected(spelling):
    assert find_spelling_variants(["cat", "dog", spelling]) == ("cat", spelling)
    assert find_spelling_variants(["dog", spelling, 1, 10]) is None


def test_long_column_of_distinct_codes_stays_text(read_content):
    codes = [f"{number:05}" for number in range(3000)]
    assert convert_to_lists(read_content("code,n\n" + "".join(f"{code} ,1\n" for code in codes) + ",2\n"))[
        "code"
    ] == [
        *codes,
        None,
    ]
