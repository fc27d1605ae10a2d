"""Pickles of `certify` results: the current format, and the fixtures of every stored version."""

import io
import json
import pickle
from pathlib import Path

import pandas as pd
import pytest

import provenn
from provenn.dirty.storage.state import FORMAT_VERSION
from tests.stored.certify import generate
from tests.support.cli import start_python, wait_for_exit

FIXTURE_DIRECTORY = Path(generate.__file__).parent
FIXTURE_PATHS = sorted(FIXTURE_DIRECTORY.glob("version_*/*.pickle"))


class RecordingUnpickler(pickle.Unpickler):
    def __init__(self, content):
        super().__init__(io.BytesIO(content))
        self.class_paths = set()

    def find_class(self, module_name, name):
        self.class_paths.add(f"{module_name}.{name}")
        return super().find_class(module_name, name)


def read_expected_answers(path):
    return json.loads(path.with_name("expected.json").read_text(encoding="utf-8"))[path.name.split(".")[0]]


def test_fixtures_cover_every_format_version():
    expected = {f"version_{version}" for version in range(1, FORMAT_VERSION + 1)}
    assert {path.parent.name for path in FIXTURE_PATHS} == expected


@pytest.mark.parametrize("path", FIXTURE_PATHS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_stored_certificate_has_expected_answers(path):
    certificate = pickle.loads(path.read_bytes())
    assert generate.collect_answers(certificate) == read_expected_answers(path)
    unpickler = RecordingUnpickler(pickle.dumps(certificate))
    assert generate.collect_answers(unpickler.load()) == read_expected_answers(path)
    class_paths = {name for name in unpickler.class_paths if name.startswith("provenn")}
    assert class_paths == {"provenn.dirty.certificate.Certificate"}


def test_version_1_loads_in_fresh_process():
    paths = sorted(FIXTURE_DIRECTORY.glob("version_1/*.pickle"))
    script = "import pickle, sys\nfor path in sys.argv[1:]: print(pickle.load(open(path, 'rb')).summary())"
    completed = wait_for_exit(start_python("-c", script, *paths))
    expected = [read_expected_answers(path)["summary"][0] for path in paths]
    assert completed.stdout.splitlines() == expected, completed.stderr


def test_time_axis_is_stored_as_plain_data():
    train = pd.DataFrame({"day": ["2024-01-01", "2024-01-05", None], "y": list("abb")})
    certificate = provenn.certify(train, train[:2], "y", "day", 1, ranges={"day": train["day"][:2]})
    unpickler = RecordingUnpickler(pickle.dumps(certificate))
    copy = unpickler.load()
    assert sum(name.startswith("provenn") for name in unpickler.class_paths) == 1
    assert copy.encode(train[:2]).tolist() == certificate.encode(train[:2]).tolist()
    assert [world.to_csv() for world in copy.witness(0)] == [
        world.to_csv() for world in certificate.witness(0)
    ]


def test_newer_format_is_rejected(monkeypatch):
    certificate = pickle.loads(FIXTURE_PATHS[0].read_bytes())
    with monkeypatch.context() as patch:
        patch.setattr("provenn.dirty.certificate.FORMAT_VERSION", FORMAT_VERSION + 1)
        content = pickle.dumps(certificate)
    with pytest.raises(provenn.InputError, match=f"format version {FORMAT_VERSION + 1}.*Upgrade provenn"):
        pickle.loads(content)
