"""Parsing of instances.csv."""

import pytest

from provenn.errors import InputError
from provenn.networks.instances import read_instances


@pytest.mark.parametrize("timeout", ["1e2", "inf"])
def test_first_instance_is_not_parsed_as_header(tmp_path, timeout):
    (tmp_path / "instances.csv").write_text(f"first,property,{timeout}\nsecond,property,10\n")
    assert [instance.model for instance in read_instances(tmp_path / "instances.csv")] == ["first", "second"]


def test_nul_character_is_rejected(tmp_path):
    (tmp_path / "instances.csv").write_text("net\0.onnx,prop.vnnlib,10\n")
    with pytest.raises(InputError, match="NUL character"):
        read_instances(tmp_path / "instances.csv")
