"""`provenn capacity`."""

import json
from pathlib import Path

import numpy as np
import pytest

from provenn.capacity import witness
from tests.support.cli import run_command

WITNESS = witness([1, 2, 2, 2])


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_witness_report_has_bound_probability_and_table():
    report = json.loads(run_command("capacity 1,2,2,2 --json --drawn-from int8").stdout)
    assert (report["shallow_width_lower_bound"], report["minor"], report["weights"]) == (4, 1, WITNESS)
    assert report["schwartz_zippel"] == {"set": "int8", "degree": 28, "at_most": "7/64"}
    weight_counts = [(row["deep_weights"], row["shallow_weights"]) for row in report["by_depth"]]
    assert weight_counts[:2] == [(10, 10), (26, 36)]
    assert "width at least 4." in run_command("capacity 1,2,2,2").stdout


def test_check_accepts_saved_and_rejects_modified_certificate():
    assert run_command("capacity 1,2,2,2 --random 3 --shared --save c.json").returncode == 0
    assert run_command("capacity --check c.json").returncode == 0
    data = json.loads(Path("c.json").read_text())
    Path("c.json").write_text(json.dumps(data | {"shallow_width_lower_bound": 5}))
    result = run_command("capacity --check c.json")
    assert result.returncode == 1 and "not valid" in result.stdout
    assert json.loads(run_command("capacity --check c.json --json").stdout) == {
        "valid": False,
        "fault": "The bound is not the product of the blocks' ranks.",
        "shallow_width_lower_bound": None,
    }


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("column.csv", "0\n0.5\n1\n2\n3\n4\n5\n6\n7\n9\n"),
        ("named.csv", "weight\n0\n0.5\n1\n2\n3\n4\n5\n6\n7\n9\n"),
        ("rows.csv", "0;0,5\n1;2\n3;4\n5;6\n7;9\n"),
        ("fractions.csv", "0,1/2,1,2,3,4,5,6,7,9\n"),
        ("list.json", '[0, "1/2", 1, 2, 3, 4, 5, 6, 7, 9.0]'),
    ],
)
def test_weights_file_formats_give_same_certificate(name, text):
    Path(name).write_text(text)
    report = json.loads(run_command(f"capacity 1,2,2 --weights {name} --json").stdout)
    assert report["weights"] == [0, "1/2", 1, 2, 3, 4, 5, 6, 7, 9]
    assert (report["shallow_width_lower_bound"], report["generic_bound"]) == (1, 2)
    assert report["bound_is_rank"] is True


@pytest.mark.parametrize(("decimal_mark", "expected_weight"), [(",", "5/4"), (".", 1250)])
def test_decimal_option_resolves_ambiguous_weight(decimal_mark, expected_weight):
    Path("w.tsv").write_text("1,250\t1\n1\t2\n3\t4\n5\t6\n7\t9\n")
    result = run_command("capacity 1,2,2 --weights w.tsv")
    assert result.returncode == 2 and "--decimal" in result.stderr
    result = run_command("capacity 1,2,2 --weights w.tsv --json --decimal", decimal_mark)
    assert json.loads(result.stdout)["weights"] == [expected_weight, 1, 1, 2, 3, 4, 5, 6, 7, 9]


def test_npy_weights_produce_table_and_plot():
    np.save("w.npy", np.array(WITNESS, dtype=np.float32))
    result = run_command("capacity 1,2,2,2 --weights w.npy --plot p.svg --out t.csv --max-depth 11")
    assert "at least 4." in result.stdout
    assert "shallow, at least" in Path("p.svg").read_text()
    assert f",1024,8186,{2**512}," in Path("t.csv").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "WIDTHS must be integers"),
        ("1,x,2", "WIDTHS must be integers"),
        ("1,2", "three or more"),
        ("1,2,2 --output 1", "between 0 and 0"),
        ("1,2,2 --drawn-from reals", "not a set"),
        ("1,2,2 --weights none.csv", "No such file"),
        ("1,2,2 --weights w.csv --out w.csv", "overwritten"),
        ("1,2,2 --plot p.doc", ".png"),
        ("1,9,9,9,10,9 --random 0", "43,046,721 rows"),
        ("1,2,2 --check c.json", "alone"),
    ],
)
def test_invalid_arguments_exit_with_usage_error(arguments, message):
    result = run_command(f"capacity {arguments}")
    assert result.returncode == 2 and message in result.stderr
