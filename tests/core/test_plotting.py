"""Figure creation, plot path validation and atomic saving."""

import sys

import pytest

from provenn._core.plotting import create_figure, save_figure, validate_plot_path
from provenn.errors import InputError, MissingExtraError


@pytest.fixture
def figure():
    figure = create_figure((2, 1))
    figure.subplots().plot([0, 1])
    return figure


def test_figure_has_requested_size_and_no_pyplot_manager(figure):
    assert figure.get_size_inches().tolist() == [2, 1]
    assert figure.canvas.manager is None


@pytest.mark.parametrize(
    ("name", "signature"), [("plot.png", b"\x89PNG"), ("plot.SVG", b"<?xml"), ("plot.pdf", b"%PDF")]
)
def test_suffix_selects_format(figure, tmp_path, name, signature):
    save_figure(figure, tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(signature)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_none_path_writes_no_file(figure, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_figure(figure, None)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["plot.doc", "plot", "plot.png.txt"])
def test_unsupported_suffix_is_rejected(figure, tmp_path, name):
    with pytest.raises(InputError, match=rf"{name}' must end in one of .*\.png"):
        save_figure(figure, tmp_path / name)
    assert list(tmp_path.iterdir()) == []


def test_failed_save_preserves_existing_file(figure, tmp_path, monkeypatch):
    def write_partially(path, **options):
        path.write_text("partial")
        raise RuntimeError("rendering failed")

    path = tmp_path / "plot.png"
    path.write_text("original")
    monkeypatch.setattr(figure, "savefig", write_partially)
    with pytest.raises(RuntimeError, match="rendering failed"):
        save_figure(figure, path)
    assert path.read_text() == "original" and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("function", [create_figure, validate_plot_path])
def test_missing_matplotlib_error_names_extra(function, monkeypatch):
    for module_name in ("matplotlib.figure", "matplotlib.backend_bases"):
        monkeypatch.setitem(sys.modules, module_name, None)
    with pytest.raises(MissingExtraError, match=r"\.\[plots\]"):
        function(None)
