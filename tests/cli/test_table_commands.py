"""Input options and output files of the commands that read tables."""

import csv
import gzip
import io
import os
from pathlib import Path

import openpyxl
import pytest

from provenn import limits
from provenn.errors import InputError
from provenn_cli.options import validate_distinct_paths
from provenn_cli.tables import read_table
from tests.support.cli import run_command, run_command_in_subprocess

TRAIN = "x,z,y\n0,0,low\n1.5,1,low\n8,8,high\n9,9.5,high\n"
QUERIES = "x,z\n1,0\n8,9\n"
OPTIONS = {"knn": "", "certify": "", "robustness": "-e 0.01"}
PREDICTION_COLUMNS = {"knn": "y", "certify": "label", "robustness": "prediction"}
OUTPUT_OPTIONS = [
    "knn --out",
    "certify --out",
    "certify --report",
    "certify --cleaning-order",
    "robustness --out",
    "robustness --counterexamples",
]


@pytest.fixture(autouse=True)
def write_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("train.csv").write_text(TRAIN)
    Path("queries.csv").write_text(QUERIES)


def build_command_line(command, arguments):
    return f"{command} {arguments} --label y -k 1 {OPTIONS[command]}"


def run_classifier(command, arguments):
    return run_command(build_command_line(command, arguments))


def predict_labels(command, arguments):
    result = run_classifier(command, arguments)
    assert result.returncode == 0, result.stderr
    return [record[PREDICTION_COLUMNS[command]] for record in csv.DictReader(io.StringIO(result.stdout))]


@pytest.mark.parametrize("command", OPTIONS)
def test_encoding_applies_per_file(command):
    Path("train.csv").write_text(TRAIN, encoding="utf-16")
    arguments = "train.csv queries.csv --encoding utf-16"
    assert "once for each" in run_classifier(command, arguments).stderr
    assert predict_labels(command, f"{arguments} --encoding utf-8") == ["low", "high"]
    assert "3 times for 2 input" in run_classifier(command, arguments + " --encoding utf-8" * 2).stderr
    Path("queries.csv").write_text(QUERIES, encoding="utf-16")
    assert predict_labels(command, arguments) == ["low", "high"]


@pytest.mark.parametrize("command", OPTIONS)
def test_decimal_mark_applies_per_file(command):
    Path("train.csv").write_text("x;y\n1,250;low\n3,750;high\n900;far\n")
    Path("queries.csv").write_text("x;note\n1,200;a\n")
    arguments = "train.csv queries.csv"
    assert "--decimal" in run_classifier(command, arguments).stderr
    assert predict_labels(command, f"{arguments} --decimal ,") == ["low"]
    assert predict_labels(command, f"{arguments} --decimal , --decimal .") == ["far"]


def test_choices_file_has_own_encoding():
    Path("choices.csv").write_text("row,column,value\n0,y,high\n1,y,high\n", encoding="utf-16")
    encodings = "--encoding utf-8 --encoding utf-8 --encoding utf-16"
    arguments = f"train.csv queries.csv --choices-file choices.csv {encodings}"
    assert predict_labels("certify", arguments) == ["high", "high"]


def test_decimal_commas_are_parsed_beside_custom_missing_marker():
    Path("train.csv").write_text("x;y\n0,5;low\n3.750;high\nunknown;high\n")
    Path("queries.csv").write_text("x\n3\n")
    arguments = "train.csv queries.csv --features x --na unknown --choices x=5000"
    assert predict_labels("certify", arguments) == ["low"]


@pytest.mark.parametrize("command", OPTIONS)
def test_padded_cell_is_number_in_feature_and_text_in_label(command):
    Path("train.csv").write_text("hour,load,y\n7,5.5,7\n07,5,7\n22,9,07\n")
    Path("queries.csv").write_text("hour,load\n22,5\n08,9\n09,9\n")
    assert predict_labels(command, "train.csv queries.csv") == ["07", "7", "7"]


@pytest.mark.parametrize("command", OPTIONS)
@pytest.mark.parametrize(("name", "separator"), [("train.csv.gz", ","), ("TRAIN.TSV.GZ", "\t")])
def test_gzipped_text_is_read(command, name, separator):
    Path(name).write_bytes(gzip.compress(TRAIN.replace(",", separator).encode()))
    assert predict_labels(command, f"{name} queries.csv") == ["low", "high"]


def test_byte_limit_applies_to_decompressed_size(monkeypatch):
    content = b"x\n" + b"1\n" * 1000
    Path("large.csv.gz").write_bytes(gzip.compress(content) * 2)
    monkeypatch.setattr(limits, "MAX_TABLE_BYTES", 2 * len(content))
    assert len(read_table("large.csv.gz")) == 2001
    monkeypatch.setattr(limits, "MAX_TABLE_BYTES", 2 * len(content) - 1)
    with pytest.raises(InputError, match="decompresses to more than"):
        read_table("large.csv.gz")


@pytest.mark.parametrize(
    "content", [TRAIN.encode(), gzip.compress(TRAIN.encode())[:-9], gzip.compress(b"")[:10] + b"\xff" * 20]
)
def test_corrupt_gzip_file_is_rejected(content):
    Path("damaged.csv.gz").write_bytes(content)
    with pytest.raises(InputError, match="not a readable gzip file"):
        read_table("damaged.csv.gz")


@pytest.mark.parametrize("command", OPTIONS)
@pytest.mark.parametrize("name", ["run::1.csv", "book.xlsx::1.csv"])
def test_file_name_may_contain_double_colon(command, name):
    Path(name).write_text(TRAIN)
    assert predict_labels(command, f"{name} queries.csv") == ["low", "high"]


@pytest.mark.parametrize("output_option", OUTPUT_OPTIONS)
@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("run::1.csv", "run::1.csv"),
        ("run::1.csv", "symlink.csv"),
        ("symlink.csv", "run::1.csv"),
        ("run::1.csv", "hardlink.csv"),
        ("run::1.csv", "a::b/../run::1.csv"),
        ("a::b/book.xlsx::Sheet", "a::b/book.xlsx"),
    ],
)
def test_output_path_equal_to_input_is_rejected(output_option, source, output):
    Path("run::1.csv").write_text(TRAIN)
    Path("symlink.csv").symlink_to("run::1.csv")
    Path("hardlink.csv").hardlink_to("run::1.csv")
    Path("a::b").mkdir()
    openpyxl.Workbook().save("a::b/book.xlsx")
    expected = Path(output).read_bytes()
    command, option = output_option.split()
    result = run_classifier(command, f"{source} queries.csv {option} {output}")
    assert (result.returncode, Path(output).read_bytes()) == (2, expected)
    assert "overwritten" in result.stderr


def test_two_outputs_must_differ():
    Path("link.csv").symlink_to("new.csv")
    validate_distinct_paths(["new.csv::1.csv", None], [Path("new.csv"), None])
    with pytest.raises(InputError, match="overwritten"):
        validate_distinct_paths([], [Path("new.csv"), Path("link.csv")])


@pytest.mark.parametrize(
    ("command", "outputs"),
    [
        ("certify", "--report report.html --cleaning-order order.csv"),
        ("robustness", "--out out.csv --counterexamples inputs.csv --plot plot.svg --json"),
    ],
)
def test_files_are_written_if_stdout_is_closed_pipe(command, outputs):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    line = build_command_line(command, f"train.csv queries.csv {outputs}")
    with os.fdopen(write_descriptor, "wb") as pipe:
        completed = run_command_in_subprocess(line, stdout=pipe, env=os.environ | {"PYTHONUNBUFFERED": "1"})
    assert completed.returncode == 141, completed.stderr
    assert all(Path(name).stat().st_size for name in outputs.split()[1::2])


@pytest.mark.parametrize("command", ["knn", "robustness"])
def test_query_label_case_variant_is_rejected(command):
    Path("queries.csv").write_text("x,z,Y\n1,0,LOW\n8,9,high\n")
    result = run_classifier(command, "train.csv queries.csv")
    assert result.returncode == 2 and "'low' and 'LOW'" in result.stderr
    assert predict_labels(command, "train.csv queries.csv --exact-labels") == ["low", "high"]


@pytest.mark.parametrize("command", OPTIONS)
def test_fixed_width_padded_column_is_not_dropped_silently(command):
    Path("train.csv").write_text("hour,load,y\n07,5,day\n08,6,day\n22,9,night\n")
    Path("queries.csv").write_text("hour,load\n22,5\n")
    result = run_classifier(command, "train.csv queries.csv")
    assert result.returncode == 2 and "'hour'" in result.stderr and "--features" in result.stderr
    assert predict_labels(command, "train.csv queries.csv --features hour,load") == ["night"]
