"""`provenn certify`."""

import io
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from provenn_cli.tables import write_table
from tests.support.cli import run_command

TRAIN = "zip,city,x,doubted,y\n1,A,0,no,p\n1,B,1,no,q\n2,C,5,yes,p\n3,D,6,no,q\n4,E,9,no,q\n"


@pytest.fixture
def run_certify(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke_command(*options, train=TRAIN, queries="x\n0\n5\n9\n", status=0):
        Path("train.csv").write_text(train)
        Path("queries.csv").write_text(queries)
        result = run_command("certify train.csv queries.csv --label y -k 1", *options)
        assert result.returncode == status, result.stderr
        return result

    return invoke_command


def parse_output(result):
    return pd.read_csv(io.StringIO(result.stdout), dtype=str, keep_default_na=False)


def test_output_has_answers_counts_and_budgets(run_certify):
    result = run_certify("--fd", "ZIP -> city", "--counts", "--max-budget", "removed")
    assert "2 of 3 predictions certain" in result.stderr and "key sweep" in result.stderr
    columns = ["status", "label", "possible_labels", "counts", "shares", "max_removed"]
    assert parse_output(result)[columns].to_numpy().tolist() == [
        ["uncertain", "", "p | q", "p: 1 | q: 1", "p: 0.5 | q: 0.5", ""],
        ["certain", "p", "p", "p: 2", "p: 1", "0"],
        ["certain", "q", "q", "q: 2", "q: 1", "1"],
    ]


@pytest.mark.parametrize(
    ("options", "uncertain"),
    [
        (["--removable", "doubted"], ["1"]),
        (["--flippable", "doubted", "--max-flips", "1"], ["1"]),
        (["--choices", "4:y=p,q"], ["2"]),
        (["--range", "2:x=5,9"], ["1", "2"]),
        (["--choices-file", "choices.csv", "--scale", "x=2"], ["1", "2"]),
    ],
)
def test_uncertainty_options_change_statuses(run_certify, options, uncertain):
    Path("choices.csv").write_text("row,column,value\n2,x,5\n2,x,9\n")
    assert parse_output(run_certify(*options)).query("status == 'uncertain'")["query"].tolist() == uncertain


def test_evidence_options_write_worlds_and_order(run_certify):
    witness = parse_output(
        run_certify("--fd", "zip -> city", "--witness", "0", "--cleaning-order", "order.csv")
    )
    assert sorted(witness.groupby("world")["row"].agg("".join)) == ["0234", "1234"]
    assert pd.read_csv("order.csv")["row"].tolist() == [0, 1]
    assert "".join(parse_output(run_certify("--fd", "zip -> city", "--sample", "0=q"))["row"]) == "1234"


def test_counts_print_thousands_of_digits(run_certify):
    train = "id,x,y\n" + "".join(f"{row // 2},{row},p\n" for row in range(30_000))
    counts = parse_output(run_certify("--fd", "id -> x", "--counts", train=train, queries="x\n0\n"))[
        "counts"
    ][0]
    assert len(counts) > 4500 and counts.endswith(str(pow(2, 15_000, 10**9)))


def test_exit_status_reports_unknown_queries_and_invalid_input(run_certify):
    assert parse_output(run_certify(queries="x,note\n,a\n1,b\n", status=1))["status"].tolist() == [
        "unknown",
        "certain",
    ]
    assert "Did you mean 'city'" in run_certify("--fd", "zip -> citty", status=2).stderr
    assert "--unparsable" in run_certify(train=TRAIN + "5,F,7%,no,q\n", status=2).stderr
    assert "overwritten" in run_certify("--report", "train.csv", status=2).stderr
    assert "no witness" in run_certify("--witness", "0", status=2).stderr


def test_report_is_self_contained_and_escapes_text(run_certify):
    name = "<script>alert(1)</script>"
    train = TRAIN.replace(",q", f",{name}").replace("x,", "<img src=x>,").replace("city", "<i>")
    run_certify("--fd", "zip -> <i>", "--report", "out.html", train=train, queries="<img src=x>\n0\n5\n9\n")
    tags, attributes, texts = set(), set(), []

    class PageParser(HTMLParser):
        def handle_starttag(self, tag, pairs):
            tags.add(tag)
            attributes.update(key for key, _ in pairs)

        def handle_data(self, data):
            texts.append(data)

    PageParser().feed(Path("out.html").read_text(encoding="utf-8"))
    assert "svg" in tags and not tags & {"script", "img", "link", "i"} and not attributes & {"src", "href"}
    assert {"66.6% of the predictions are certain", name, "conflicts with row 1 on zip -> <i>"} <= set(texts)


def test_equal_distances_are_uncertain_by_default(run_certify):
    tables = {"train": "x,y\n0,p\n2,q\n", "queries": "x\n1\n"}
    assert parse_output(run_certify(**tables))["status"].tolist() == ["uncertain"]
    assert parse_output(run_certify("--ties", "row", **tables))["label"].tolist() == ["p"]


def test_choice_options_ignore_case(run_certify):
    result = run_certify("--ties", "ROW", train="x,y\n0,p\n2,q\n", queries="x\n1\n")
    assert parse_output(result)["label"].tolist() == ["p"]


@pytest.mark.parametrize("extra_line", ["", "2;y;heavy\n"])
@pytest.mark.parametrize("values", [("1.200", "1.250"), ("1200,5", "1.250,5")])
def test_choices_file_follows_decimal_option(run_certify, extra_line, values):
    lines = "".join(f"0;mass;{value}\n" for value in values)
    Path("choices.csv").write_text(f"row;column;value\n{lines}{extra_line}")
    tables = {"train": "mass;y\n;heavy\n900;light\n3000;heavy\n", "queries": "mass\n1190\n"}
    result = run_certify("--decimal", ",", "--choices-file", "choices.csv", **tables)
    assert parse_output(result)["label"].tolist() == ["heavy"]


def test_choices_file_rejects_ambiguous_number(run_certify):
    Path("choices.csv").write_text("row;column;value\n0;x;1.200\n2;y;p\n")
    assert "--decimal" in run_certify("--choices-file", "choices.csv", status=2).stderr


@pytest.mark.parametrize(
    ("marker", "options"),
    [
        ("-99,9", ["--decimal", ",", "--na=-99,9"]),
        ("-99,9", ["--decimal", ",", "--na=-99.9"]),
        ("-99,9", ["--na=-99,9"]),
        ("-9.999", ["--decimal", ",", "--na=-9.999"]),
    ],
)
def test_na_option_follows_decimal_mark(run_certify, marker, options):
    tables = {"train": f"t;y\n{marker};A\n5,5;B\n30,5;A\n", "queries": "t;z\n6,5;a\n"}
    assert parse_output(run_certify(*options, **tables))["status"].tolist() == ["uncertain"]


COMMA_TABLES = {"train": "mass;y\n;heavy\n900,5;light\n3000;heavy\n", "queries": "mass\n1190\n"}


@pytest.mark.parametrize(
    "option",
    [
        "--choices=mass=1.200;1.250",
        "--choices=mass=1200,5;1250,5",
        '--choices=mass="1200,5","1250,5"',
        "--choices=mass=1200.5,1250.5",
        "--choices=mass=1200, 1250",
        "--range=mass=1.200,1.250",
        "--range=0:mass=1200,5;1250,5",
    ],
)
def test_domain_options_follow_decimal_mark(run_certify, option):
    assert parse_output(run_certify("--decimal", ",", option, **COMMA_TABLES))["label"].tolist() == ["heavy"]


@pytest.mark.parametrize("option", ["--choices=mass=1200,5", "--choices=mass=1,5,2,5", "--range=mass=1,5,2"])
def test_domain_options_reject_ambiguous_commas(run_certify, option):
    assert "semicolons" in run_certify(option, status=2, **COMMA_TABLES).stderr


def test_scale_option_follows_decimal_mark(run_certify):
    tables = {"train": "a;b;y\n0,5;1;p\n2;3;q\n", "queries": "a;b\n0;0\n"}
    result = run_certify("--decimal", ",", "--scale", "a=0,5,b=1.000", **tables)
    assert "a / 0.5, b / 1000.0" in result.stderr
    assert "--decimal" in run_certify("--scale", "b=1.000", status=2, **tables).stderr
    assert "--scale takes" in run_certify("--scale", "2", status=2, **tables).stderr


def save_table(frame, path):
    if path.suffix == ".npy":
        np.save(path, frame.to_numpy())
    else:
        write_table(frame, path)
    return path


@pytest.mark.parametrize(
    ("suffix", "dtype"), [(".parquet", "float32"), (".npy", "float32"), (".npy", "float16")]
)
def test_ties_and_na_values_follow_stored_float_type(tmp_path, suffix, dtype):
    def certify_column(values, queries, *options):
        train = pd.DataFrame({"0": values, "1": [0, 1, 1]}, dtype=dtype)
        paths = [
            save_table(frame, tmp_path / f"{name}{suffix}")
            for name, frame in (("train", train), ("queries", pd.DataFrame({"0": queries}, dtype=dtype)))
        ]
        return parse_output(run_command("certify --label 1 -k 1", *paths, *options))["status"].tolist()

    assert certify_column([0.1, 0.3, 0.9], [0.2, 0.1]) == ["uncertain", "certain"]
    assert certify_column([0.0, 5.0, -99.9], [1.0]) == ["certain"]
    assert certify_column([0.0, 5.0, -99.9], [1.0], "--na=-99.9") == ["uncertain"]
