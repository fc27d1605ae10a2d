"""Trees and estimators that release 0.1.0 pickled load with the same answers."""

import io
import json
import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import provenn
from tests.stored.neighbors.generate_fixtures import compute_answers

DIRECTORY = Path(__file__).parent
CASES = json.loads((DIRECTORY / "expected.json").read_text(encoding="utf-8"))


class RecordingUnpickler(pickle.Unpickler):
    """Records the classes and functions that a pickle references."""

    def __init__(self, payload):
        super().__init__(io.BytesIO(payload))
        self.references = set()

    def find_class(self, module, name):
        self.references.add((module, name))
        return super().find_class(module, name)


def load_fixture(name):
    return pickle.loads((DIRECTORY / f"{name}.pickle").read_bytes())


def assert_same_answer(actual, expected):
    """Assert that `actual` equals `expected`, with a float tolerance for the C library's `pow` and `sin`."""
    assert type(actual) is type(expected)
    if isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_same_answer(actual_item, expected_item)
    elif isinstance(expected, float):
        assert_allclose(actual, expected, rtol=1e-14)
    else:
        assert actual == expected


def assert_expected_answers(instance, case):
    assert type(instance) is getattr(provenn, case["class"])
    answers = compute_answers(instance, case["queries"], case["dtype"])
    assert list(answers) == list(case["answers"])
    assert_same_answer(list(answers.values()), list(case["answers"].values()))


@pytest.mark.parametrize("name", CASES)
def test_released_pickle_gives_expected_answers(name):
    assert_expected_answers(load_fixture(name), CASES[name])


@pytest.mark.parametrize("name", CASES)
def test_new_pickle_references_only_public_class(name):
    instance = load_fixture(name)
    assert_expected_answers(instance, CASES[name])  # populates the caches, which must not be stored
    unpickler = RecordingUnpickler(pickle.dumps(instance))
    assert_expected_answers(unpickler.load(), CASES[name])
    class_names = {
        class_name for module, class_name in unpickler.references if not module.startswith(("numpy", "scipy"))
    }
    assert class_names == {CASES[name]["class"]}


def test_released_unfitted_estimator_preserves_parameters():
    assert load_fixture("unfitted").get_params() == provenn.KNeighborsClassifier(7, p=1).get_params()


def test_fixtures_cover_every_tree_and_estimator_class():
    class_names = {name for name in provenn.__all__ if "Neighbors" in name or name.endswith("KDTree")}
    assert {case["class"] for case in CASES.values()} == class_names
