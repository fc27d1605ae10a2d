"""`provenn robustness`, end to end."""

import io
import json
import pickle
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost

import provenn
from tests.support.cli import run_command

TABLE = pd.DataFrame(np.random.default_rng(0).random((80, 2)).round(3), columns=["body mass", "dose"])
LABELS = (TABLE["dose"] > TABLE["body mass"]).astype(int)
XGBOOST_MODEL = xgboost.XGBClassifier(n_estimators=8, n_jobs=1).fit(TABLE, LABELS)


@pytest.fixture(autouse=True)
def write_input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    XGBOOST_MODEL.save_model("model.json")
    TABLE.assign(price=1000 + 137 * TABLE.index).to_csv("prices.csv", index=False)
    TABLE.assign(y=LABELS + 1).to_csv("from_one.csv", index=False)
    TABLE.assign(y=LABELS)[["y", "dose", "body mass"]].to_csv("rows.csv", index=False)


def read_result_table(line):
    result = run_command(f"robustness {line}")
    assert result.returncode in (0, 1), result.stderr
    return pd.read_csv(io.StringIO(result.stdout))


def test_command_matches_library_and_counterexamples_replay():
    result = run_command(
        "robustness model.json rows.csv -e 0.05 --label Y --largest "
        "--counterexamples c.csv --plot p.svg --out o.csv"
    )
    frame, counterexamples = pd.read_csv("o.csv"), pd.read_csv("c.csv", index_col="row")
    assert list(frame["status"]) == list(provenn.robustness(XGBOOST_MODEL, TABLE, 0.05).to_frame()["status"])
    assert ((frame["robust_up_to"] >= 0.05) == (frame["status"] == "robust")).all()
    assert list(counterexamples.index) == list(frame["row"][frame["status"] == "fragile"])
    assert (XGBOOST_MODEL.predict(counterexamples) != frame["prediction"][counterexamples.index]).all()
    assert (
        f"certified accuracy {(frame['correct'] & (frame['status'] == 'robust')).mean():.1%}" in result.stderr
    )
    assert "certified accuracy" in Path("p.svg").read_text()
    assert (result.returncode, run_command("robustness model.json rows.csv -e 0").returncode) == (1, 0)


def test_epsilon_and_bounds_accept_names_or_model_order():
    expected = provenn.robustness(XGBOOST_MODEL, TABLE, [0.2, 0.0], bounds=(0, 1)).to_frame()["status"]
    for epsilon in ("0.2,0", "dose=0,Body_Mass=0.2"):
        assert list(
            read_result_table(f"model.json rows.csv -e {epsilon} --low 0 --high 1,1")["status"]
        ) == list(expected)


def test_json_includes_counterexamples():
    records = json.loads(run_command("robustness model.json rows.csv -e 0.1 --json").stdout)
    assert {(record["status"], record["counterexample"] is None) for record in records} == {
        ("robust", True),
        ("fragile", False),
    }


def test_regressor_reports_ranges_or_applies_tolerance():
    model = lightgbm.LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1).fit(TABLE.to_numpy(), TABLE["dose"])
    model.booster_.save_model("model.txt")
    frame = read_result_table("model.txt rows.csv -e 0.1 --features body_mass,dose")
    assert np.allclose(frame["prediction"], model.booster_.predict(TABLE.to_numpy()))
    assert (frame["low"] <= frame["prediction"]).all()
    assert (frame["prediction"] <= frame["high"]).all()
    assert (
        run_command("robustness model.txt rows.csv -e 0.1 --features body_mass,dose --tolerance 1").returncode
        == 0
    )
    assert "has 3 numeric columns" in run_command("robustness model.txt rows.csv -e 0.1").stderr


def test_training_table_selects_knn():
    (TABLE[:30] + 0.01).to_csv("new.csv", index=False)
    model = provenn.KNeighborsClassifier(3, metric="manhattan").fit(TABLE, LABELS)
    expected = provenn.robustness(model, TABLE[:30] + 0.01, 0.05).to_frame()["status"]
    assert list(
        read_result_table("rows.csv new.csv -e 0.05 --label y -k 3 --metric manhattan")["status"]
    ) == list(expected)


def test_knn_reports_features_and_label_variants():
    TABLE.assign(note="x", y=["cat", "CAT"] * 40).to_csv("pets.csv", index=False)
    diagnostics = run_command("robustness pets.csv pets.csv -e 0.01 --label y --exact-labels").stderr
    assert "Features: 'body mass', 'dose'. Omitted as non-numeric: 'note'." in diagnostics
    assert "Use one spelling" in run_command("robustness pets.csv pets.csv -e 0.01 --label y").stderr


def test_onnx_model_reports_statuses_and_radii():
    pytest.importorskip("onnxruntime")
    helper = pytest.importorskip("onnx.helper")
    value_infos = [helper.make_tensor_value_info(name, 1, [1, 2]) for name in "xy"]
    graph = helper.make_graph(
        [helper.make_node("Relu", ["x"], ["y"])], "larger", value_infos[:1], value_infos[1:]
    )
    network = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    Path("net.onnx").write_bytes(network.SerializeToString())
    np.save("rows.npy", [[1.0, 2.0], [1.0, 0.9]])
    frame = read_result_table("net.onnx rows.npy -e 0.1 --largest")
    assert list(frame["status"]) == ["robust", "fragile"]
    assert np.allclose(frame["robust_up_to"], [0.5, 0.05], rtol=0.01)


def test_pickle_is_rejected_for_any_suffix():
    class Marker:
        def __reduce__(self):
            return Path.touch, (Path("loaded"),)

    for name, protocol in (("model.pkl", 0), ("model.bin", 0), ("model.json", 5)):
        Path(name).write_bytes(pickle.dumps(Marker(), protocol))
        assert run_command(f"robustness {name} rows.csv -e 0.1").returncode == 2
    assert not Path("loaded").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent.json rows.csv -e 0.1", "absent.json"),
        ("model.json rows.csv -e much", "Cannot parse --epsilon"),
        ("model.json rows.csv -e 0,1", "decimal"),
        ("model.json rows.csv -e dose=1,2", "name every feature"),
        ("model.json rows.csv -e 0.1 -k 3", "are for KNN"),
        ("model.json rows.csv -e 0.1 --range", "for regressors"),
        ("model.json rows.csv -e 0.1 --plot p.xyz", ".png"),
        ("model.json rows.csv -e 0.1 --out rows.csv", "overwritten"),
        ("model.json from_one.csv -e 0.1 --label y", "classes are 0 to 1"),
        ("rows.csv rows.csv -e 0.1", "--label"),
        ("rows.csv rows.csv -e 0.1 --label dose", "fractions"),
        ("prices.csv rows.csv -e 0.1 --label price", "80 distinct quantities in 80 rows"),
        ("rows.csv rows.csv -e 0.1 --label y -k 99", "k is 99"),
    ],
)
def test_invalid_input_reports_cause(line, message):
    result = run_command(f"robustness {line}")
    assert result.returncode == 2
    assert message in result.stderr
