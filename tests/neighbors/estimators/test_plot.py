"""The plot of decision regions matches the classifier's predictions."""

import io

import numpy as np
import pytest

from provenn import KNeighborsClassifier, RadiusNeighborsClassifier, plot_decision_regions
from provenn.errors import InputError

Figure = pytest.importorskip("matplotlib.figure").Figure
POINTS, LABELS = [[0, 0], [2, 0], [2, 0]], ["$left^^$", "_right", "_right"]


def fit_and_plot(model, points=POINTS, labels=LABELS):
    return plot_decision_regions(model.fit(points, labels), Figure().subplots(), resolution=40)


@pytest.mark.parametrize("p", [1, 2])
def test_plot_separates_two_sites_at_bisector(p):
    axes = fit_and_plot(KNeighborsClassifier(1, p=p))
    pixels = np.asarray(axes.images[0].get_array())
    assert (pixels[:, :20] == pixels[0, 0]).all() and (pixels[:, 20:] == pixels[0, -1]).all()
    assert (pixels[0, 0] != pixels[0, -1]).any()
    np.testing.assert_allclose(np.concatenate(axes.collections[0].get_segments())[:, 0], 1)
    assert [text.get_text() for text in axes.get_legend().get_texts()] == LABELS[:2]
    axes.figure.savefig(io.BytesIO())


def test_plot_leaves_regions_without_neighbors_blank():
    pixels = fit_and_plot(RadiusNeighborsClassifier(0.3)).images[0].get_array()
    assert (pixels[:, 20] == 1).all() and (pixels[20, 2] != 1).any()


def test_plot_of_one_row_has_no_edges():
    assert not fit_and_plot(KNeighborsClassifier(1), [[1, 1]], ["only"]).collections[0].get_segments()


def test_plot_rejects_three_features():
    with pytest.raises(InputError, match="2 features"):
        fit_and_plot(KNeighborsClassifier(1), np.eye(3))


def test_haversine_plot_is_clipped_at_poles():
    axes = fit_and_plot(
        KNeighborsClassifier(1, metric="haversine"), [[-1.5, 0], [1.5, 6.2]], ["south", "north"]
    )
    assert axes.get_xlim() == (-np.pi / 2, np.pi / 2)
