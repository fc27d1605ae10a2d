"""Commands parse ambiguous cells consistently across files, or reject them and name the option to use."""

import csv
import io
from pathlib import Path

import openpyxl
import pytest

from provenn_cli.options import TableSource, build_sources
from provenn_cli.tables import read_tables
from tests.support.cli import run_command

COMMANDS = ["knn", "certify", "robustness -e 0.001"]
COMMA_TABLE = "mass;length;y\n3.750;39,1;heavy\n900;39,5;light\n"


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_on_tables(command, train, queries, options=""):
    Path("train.csv").write_text(train)
    Path("queries.csv").write_text(queries)
    return run_command(f"{command} train.csv queries.csv --label y {options}")


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("train", "queries"),
    [
        (COMMA_TABLE, "mass\n3.750\n"),
        (COMMA_TABLE, "mass,note\n3.750,a\n"),
        ("mass;y\n3750,5;heavy\n900;light\n", "mass\n3.750\n"),
        ("mass,y\n3.750,heavy\n900,light\n", "mass;length\n3700,5;1\n"),
    ],
)
def test_assumed_decimal_point_is_rejected_beside_file_with_decimal_commas(command, train, queries):
    completed = run_on_tables(command, train, queries, "-k 1 --features mass")
    assert completed.returncode == 2 and "'3.750'" in completed.stderr and "--decimal" in completed.stderr
    assert "heavy" in run_on_tables(command, train, queries, "-k 1 --features mass --decimal ,").stdout


@pytest.mark.parametrize(
    ("train", "queries"),
    [
        ("mass;length;y\n3.750;39.1;light\n3000;39.5;heavy\n", "mass\n3.750\n"),
        (COMMA_TABLE, "mass,length\n3.750,39.1\n"),
    ],
)
def test_decimal_point_is_accepted_without_conflicting_evidence(train, queries):
    assert run_on_tables("knn", train, queries, "-k 1 --features mass").stdout == "query,y\n0,light\n"


def test_decimal_evidence_spans_separate_reads_of_one_command():
    Path("train.csv").write_text(COMMA_TABLE)
    Path("choices.csv").write_text("row,column,value\n0,mass,1.200\n")
    train_source, choices_source = build_sources(["train.csv", "choices.csv"], None, None)
    read_tables([train_source])
    with pytest.raises(ValueError, match=r"choices\.csv.*'1\.200'.*--decimal"):
        read_tables([choices_source])


@pytest.mark.parametrize(
    ("train", "queries", "is_code"),
    [
        (["1.1", "1.10", "2.1"], ["2.1"], True),
        (["250.0", "250.00", "401.9"], ["250"], True),
        (["3.9", "3.10"], ["3.9"], True),
        (["1.1", "1.2"], ["1.10"], True),
        (["1"] * 40 + ["1.1", "1.10"], ["1"], True),
        (["1.100", "1.1"], ["2"], True),
        (["1", "1.0", "0"], ["1.00"], False),
        (["1.50", "2.25"], ["1.50"], False),
        (["1.5", "2.25", "3.0"], ["3"], False),
    ],
)
def test_dotted_codes_stay_text_in_code_columns(train, queries, is_code):
    for name, cells in [("train.csv", train), ("queries.csv", queries)]:
        Path(name).write_text("code,x\n" + "".join(f"{cell},1\n" for cell in cells) + "NA,2\n")
    sources = [TableSource("train.csv"), TableSource("queries.csv")]
    numbers = [list(map(float, cells)) for cells in (train, queries)]
    actual = [table["code"].dropna().tolist() for table in read_tables(sources, code_columns=["Code"])]
    assert actual == ([train, queries] if is_code else numbers)
    assert [table["code"].dropna().tolist() for table in read_tables(sources)] == numbers


def test_dotted_text_cell_differs_from_numeric_xlsx_cell():
    workbook = openpyxl.Workbook()
    for row in [["code", "x"], [1.1, 1], ["1.10", 2]]:
        workbook.active.append(row)
    workbook.save("train.xlsx")
    assert read_tables([TableSource("train.xlsx")], code_columns=["code"])[0]["code"].tolist() == [
        "1.1",
        "1.10",
    ]


@pytest.mark.parametrize(
    ("train", "options", "expected_label"),
    [
        ("section,x,y\n1.1,1,A\n1.10,2,A\n2.1,3,B\n2.2,4,B\n2.3,5,B\n", "--fd 'section -> x'", "A"),
        ("section;x;y\n1.1;1,5;A\n1.10;2;A\n2.1;3;B\n2.2;4;B\n", "--fd 'section -> x' --decimal ,", "A"),
        ("x,y\n1,3.1\n2,3.10\n3,3.9\n", "--categories y", ""),
        ("x,y\n1,3.10\n2,3.10\n3,3.1\n", "", "3.10"),
    ],
)
def test_certify_distinguishes_dotted_codes(train, options, expected_label):
    completed = run_on_tables("certify", train, "x\n0\n", f"-k 3 --features x {options}")
    [record] = csv.DictReader(io.StringIO(completed.stdout))
    assert (record["status"], record["label"]) == (
        "certain" if expected_label else "uncertain",
        expected_label,
    )


@pytest.mark.parametrize("other_label", ["3.1", "beta"])
def test_choices_file_keeps_dotted_codes(other_label):
    Path("choices.csv").write_text("row,column,value\n0,y,3.10\n")
    train = f"x,y\n1,\n5,{other_label}\n6,3.10\n"
    completed = run_on_tables("certify", train, "x\n0\n", "-k 1 --choices-file choices.csv")
    assert completed.stdout.splitlines()[1].startswith("0,certain,3.10,")


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("template", ["{:05}", "{:06}"])
def test_zero_padded_salary_column_is_not_omitted_silently(command, template):
    records = [(45000, 30, "low"), (82000, 41, "high"), (9500, 42, "other"), (47000, 50, "low")]
    train = "salary,age,y\n" + "".join(f"{template.format(salary)},{age},{y}\n" for salary, age, y in records)
    completed = run_on_tables(command, train, "salary,age\n46000,41\n", "-k 1")
    assert completed.returncode == 2 and "'salary'" in completed.stderr and "--features" in completed.stderr
    assert (
        "low" in run_on_tables(command, train, "salary,age\n46000,41\n", "-k 1 --features salary,age").stdout
    )


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("placeholder", ["", "NA"])
def test_row_counter_with_missing_cell_is_rejected(command, placeholder):
    rows = "".join(f"{placeholder if row == 30 else row + 1},{row // 20},{row // 20}\n" for row in range(40))
    completed = run_on_tables(command, "No,x,y\n" + rows, "No,x\n41,0\n", "-k 3")
    assert completed.returncode == 2 and "'No'" in completed.stderr and "--features" in completed.stderr


@pytest.mark.parametrize("template", ["${}.50", "PLN {}.50", "{}000", "{}.25"])
def test_knn_rejects_prices_as_classes(template):
    train = "x,y\n" + "".join(f"{row / 4},{template.format(100 + 37 * row)}\n" for row in range(40))
    completed = run_on_tables("knn", train, "x\n0\n", "-k 1")
    assert completed.returncode == 2 and "not classes" in completed.stderr and "--regress" in completed.stderr
    completed = run_on_tables("knn", train, train, "-k 1 --exact-labels --weights distance")
    assert completed.stdout.splitlines()[1] == f"0,{template.format(100)}" and "40 of 40" in completed.stderr


def test_knn_writes_output_before_printing(monkeypatch):
    observations = []
    monkeypatch.setattr(
        "provenn_cli.commands.knn.command.print_diagnostic",
        lambda message: observations.append(Path("result.csv").exists()),
    )
    run_on_tables("knn", "x,y\n0,a\n1,b\n", "x,y\n0,a\n", "-k 1 --out result.csv")
    assert observations == [True, True]
