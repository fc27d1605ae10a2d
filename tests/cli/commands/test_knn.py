"""The `provenn knn` command, and the quickstart example."""

import math
import runpy
from pathlib import Path

import pytest

from tests.support.cli import run_command

FILES = {
    "train.csv": "name,x,y,kind,price\nA,0,0,low,1.5\nB,3,4,high,2.5\nC,0,1,low,3.5\nD,6,8,high,4.5\n",
    "queries.csv": "Y,X\n0,0\n8,6\n",
    "titled.csv": "My places\n\ny;x\n0,0;0,0\n8,0;6,0\n",
    "locations.csv": "lat,lon\n0,179\n0,-179\n0,100\n",
    "times.csv": "t,x\n1700000000000000003,0.5\n1700000000000000001,0.5\n",
    "now.csv": "t,x\n1700000000000000000,0.5\n",
    "missing.csv": "x,y,kind\n0,0,low\n1,,\n",
    "case.csv": "x,kind\n0,low\n1,Low\n",
    "two.csv": "1,2\n3,4\n",
    "three.csv": "1,2,3\n3,4,5\n",
}
BASE_ARGUMENTS = "train.csv queries.csv --features x,y"


@pytest.fixture
def run_knn(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)
    return lambda arguments: run_command(f"knn {arguments}")


@pytest.mark.parametrize(
    ("arguments", "lines"),
    [
        (f"{BASE_ARGUMENTS} -k 2", "query,rank,row,distance 0,1,0,0.0 0,2,2,1.0 1,1,3,0.0 1,2,1,5.0"),
        ("train.csv titled.csv --features x,y -k 1", "query,rank,row,distance 0,1,0,0.0 1,1,3,0.0"),
        (
            f"{BASE_ARGUMENTS} -k 2 -p 1 --max-distance 7",
            "query,rank,row,distance 0,1,0,0.0 0,2,2,1.0 1,1,3,0.0",
        ),
        (
            f"{BASE_ARGUMENTS} --radius 1 --metric Chebyshev",
            "query,rank,row,distance 0,1,0,0.0 0,2,2,1.0 1,1,3,0.0",
        ),
        (
            f"{BASE_ARGUMENTS} --radius 1 --metric-params '{{\"w\": [1, 4]}}'",
            "query,rank,row,distance 0,1,0,0.0 1,1,3,0.0",
        ),
        ("two.csv -k 1 -p 1 --boxsize 3.5,0", "query,rank,row,distance 0,1,1,3.5 1,1,0,3.5"),
        ("case.csv -k 1 --label kind --exact-labels", "query,kind 0,Low 1,low"),
        ("times.csv now.csv -k 1 --features t,x", "query,rank,row,distance 0,1,1,1.0"),
        (f"{BASE_ARGUMENTS} -k 3 --label KIND", "query,kind 0,low 1,high"),
        (
            f"{BASE_ARGUMENTS} -k 4 --label kind --weights distance --proba",
            "query,kind,P(kind=high),P(kind=low) 0,low,0.0,1.0 1,high,1.0,0.0",
        ),
        (f"{BASE_ARGUMENTS} -k 2 --label price --regress", "query,price 0,2.5 1,3.5"),
        (f"{BASE_ARGUMENTS} -k 1 --label kind --label name", "query,kind,name 0,low,A 1,high,D"),
        (
            "train.csv --features x,y --radius 1 --label kind --outlier-label none",
            "query,kind 0,low 1,none 2,low 3,none",
        ),
    ],
)
def test_options_produce_expected_table(run_knn, arguments, lines):
    result = run_knn(arguments)
    assert (result.returncode, result.stdout.split()) == (0, lines.split())


def test_haversine_accepts_degrees(run_knn):
    lines = run_knn("locations.csv -k 1 --metric haversine --degrees").stdout.split()[1:]
    assert [line.split(",")[2] for line in lines] == ["1", "0", "0"]
    assert float(lines[0].split(",")[3]) == pytest.approx(0.03490658503988659)


def test_features_and_score_are_reported(run_knn):
    diagnostics = run_knn("train.csv -k 1 --label kind").stderr
    assert "Features: x, y, price. Omitted non-numeric columns: name." in diagnostics
    assert "3 of 4 known labels" in diagnostics


def test_out_and_plot_write_files(run_knn):
    pytest.importorskip("matplotlib")
    assert run_knn(f"{BASE_ARGUMENTS} -k 1 --label kind --out result.tsv --plot regions.png").returncode == 0
    assert Path("result.tsv").read_text() == "query\tkind\n0\tlow\n1\thigh\n"
    assert Path("regions.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (BASE_ARGUMENTS, "only 4 rows"),
        ("train.csv queries.csv -k 1", "columns of train.csv: price"),
        ("case.csv -k 1 --label kind", "'low' and 'Low'"),
        ("two.csv three.csv -k 1", "has 3 columns"),
        ("missing.csv -k 1", "data row 2, column 'y'"),
        ("missing.csv -k 1 --features x --label kind", "label is missing"),
        (f"{BASE_ARGUMENTS} -k 1 --label price", "--regress"),
        (f"{BASE_ARGUMENTS} -k 1 --label x", "only once"),
        (f"{BASE_ARGUMENTS} -k 1 --radius 1", "not both"),
        (f"{BASE_ARGUMENTS} -k 1 --proba", "need --label"),
        (f"{BASE_ARGUMENTS} -k 1 --metric near", "metric must be"),
        (f"{BASE_ARGUMENTS} -k 1 --metric haversine", "--degrees"),
        (f"{BASE_ARGUMENTS} -k 1 --metric mahalanobis", "metric_params"),
        (f"{BASE_ARGUMENTS} -k 1 --metric-params w=1", "not JSON"),
        (f"{BASE_ARGUMENTS} -k 1 --out train.csv", "overwritten"),
        ("train.csv --radius 0.5 --label kind", "No neighbors"),
    ],
)
def test_bad_input_error_names_cause(run_knn, arguments, message):
    result = run_knn(arguments)
    assert result.returncode == 2
    assert message in result.stderr


@pytest.mark.parametrize(
    ("search_option", "exit_code"), [("-k 2", 0), ("-k 3", 2), ("--radius 0", 0), ("--radius 99", 2)]
)
def test_neighbor_count_above_limit_is_rejected(run_knn, monkeypatch, search_option, exit_code):
    monkeypatch.setattr("provenn.limits.MAX_LISTED_NEIGHBORS", 10)
    result = run_knn(f"train.csv {search_option}")
    assert (result.returncode, "the limit is 10" in result.stderr) == (exit_code, exit_code == 2)


def test_quickstart_example_classifies_digit(capsys):
    runpy.run_path(str(Path(__file__).parents[3] / "examples" / "quickstart.py"))
    assert "written as 8, read as 8" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (
            "lat,lon\n0.3,32.6\n-1.3,36.8\n",
            "",
            "36.8 is not a longitude of at most 6.28 radians. Add --degrees",
        ),
        ("lat,lon\n0.3,32.6\n-1.3,368\n", "--degrees", "368 is not a longitude of at most 360"),
        ("LatDeg,LonDeg\n0.3,0.6\n-1.3,0.8\n", "", "'LatDeg' indicates degrees"),
        ("Longitude,Latitude\n11.6,48.1\n13.4,52.5\n", "--degrees", "latitude first"),
        ("lat\n0.3\n-1.3\n", "", "takes 2 features"),
    ],
)
def test_haversine_rejects_wrong_unit_or_order(run_knn, table, options, message):
    Path("coordinates.csv").write_text(table)
    result = run_knn(f"coordinates.csv -k 1 --metric haversine {options}")
    assert result.returncode == 2 and message in result.stderr


def test_haversine_accepts_radians(run_knn):
    Path("coordinates.csv").write_text("lat,lon\n0,6.25\n0,-0.5\n")
    lines = run_knn("coordinates.csv -k 1 --metric haversine").stdout.split()
    assert float(lines[1].split(",")[3]) == pytest.approx(6.75 - 2 * math.pi)
