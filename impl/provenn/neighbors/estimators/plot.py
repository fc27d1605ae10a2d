"""A plot of the decision regions of a classifier on two features, and of the Voronoi diagram of its data."""

from typing import TYPE_CHECKING, Literal

import numpy as np
from scipy.spatial import Voronoi
from sklearn.utils.validation import check_is_fitted

from provenn import limits
from provenn._core.arrays import FloatArray, IndexArray
from provenn._core.validation import validate_positive_int
from provenn.errors import InputError, import_extra
from provenn.neighbors.estimators.classification import KNeighborsClassifier, RadiusNeighborsClassifier
from provenn.neighbors.estimators.search import convert_to_dense
from provenn.neighbors.estimators.sphere import clip_radians, is_haversine
from provenn.neighbors.estimators.unsupervised import NearestNeighbors

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type NeighborsClassifier = KNeighborsClassifier | RadiusNeighborsClassifier

MAX_DEFAULT_VORONOI_CELLS = 5000
MAX_RESOLUTION = 4000
_MARKERS = "os^Dv"
_EDGE_COLOR = "#555555"
_NO_CLASS = -1


def plot_decision_regions(
    classifier: NeighborsClassifier,
    ax: Axes | None = None,
    *,
    voronoi: bool | None = None,
    resolution: int = 600,
) -> Axes:
    """Plot the decision regions of a classifier on two features, and the Voronoi cells of its training rows.

    The cells use the classifier's metric. A region in which a radius classifier has no neighbors is blank.

    Parameters
    ----------
    classifier : KNeighborsClassifier or RadiusNeighborsClassifier
        A fitted classifier with two features, one output and at most `limits.MAX_PLOT_CLASSES` classes.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new pyplot figure.
    voronoi : bool, optional
        Whether to draw the Voronoi cells. By default, they are drawn for up to 5,000 training rows.
    resolution : int, default 600
        The number of pixels per side, at most 4,000.

    Returns
    -------
    matplotlib.axes.Axes
        The axes of the plot.

    Raises
    ------
    InputError
        If `classifier` or `resolution` does not meet these conditions.
    MissingExtraError
        If matplotlib is not installed.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from provenn import KNeighborsClassifier, plot_decision_regions
    >>> model = KNeighborsClassifier(1).fit([[0, 0], [2, 1]], ["a", "b"])
    >>> plot_decision_regions(model, Figure().subplots(), resolution=20).get_xlabel()
    'feature 0'
    """
    matplotlib = import_extra("matplotlib", "plots")
    points = _get_training_points(classifier)
    if validate_positive_int(resolution, "resolution") > MAX_RESOLUTION:
        raise InputError(f"resolution must be at most {MAX_RESOLUTION}, not {resolution}")
    if ax is None:
        ax = import_extra("matplotlib.pyplot", "plots").subplots(layout="constrained")[1]
    lower, upper = points.min(axis=0), points.max(axis=0)
    extents = np.where(upper > lower, upper - lower, (upper - lower).max() or 1.0)
    lower, upper = lower - 0.08 * extents, upper + 0.08 * extents
    if is_haversine(classifier.effective_metric_):
        lower, upper = clip_radians(lower), clip_radians(upper)
    pixel_centers = lower + (np.arange(resolution)[:, None] + 0.5) / resolution * (upper - lower)
    grid = np.stack(np.meshgrid(*pixel_centers.T), axis=-1).reshape(-1, 2)
    extent = lower[0], upper[0], lower[1], upper[1]

    classes = classifier.classes_
    colors = np.array(matplotlib.colormaps["tab10" if len(classes) <= 10 else "tab20"].colors)
    region_colors = np.vstack([0.7 + 0.3 * colors, np.ones(3)])
    image = region_colors[_predict_class_indices(classifier, grid)].reshape(resolution, resolution, 3)
    aspect: Literal["equal", "auto"] = "equal" if extents.max() < 5 * extents.min() else "auto"
    ax.imshow(image, extent=extent, origin="lower", aspect=aspect)
    if voronoi or (voronoi is None and len(points) <= MAX_DEFAULT_VORONOI_CELLS):
        if classifier.effective_metric_ in ("euclidean", "l2") and not classifier.metric_params:
            edges = _compute_voronoi_edges(points, lower, upper)
        else:
            edges = _compute_pixel_edges(classifier, points, grid, (upper - lower) / resolution, resolution)
        line_collection_type = import_extra("matplotlib.collections", "plots").LineCollection
        ax.add_collection(line_collection_type(edges, colors=_EDGE_COLOR, linewidths=0.4), autolim=False)

    marker_size = float(np.clip(6000 / len(points), 2, 30))
    scatter_plots = [
        ax.scatter(
            points[classifier._y == class_index, 0],
            points[classifier._y == class_index, 1],
            marker_size,
            [colors[class_index]],
            marker=_MARKERS[class_index % len(_MARKERS)],
            linewidths=0,
            zorder=3,
        )
        for class_index in range(len(classes))
    ]
    legend = ax.legend(
        scatter_plots,
        list(map(str, classes)),
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        frameon=False,
        markerscale=(30 / marker_size) ** 0.5,
    )
    feature_names = getattr(classifier, "feature_names_in_", ("feature 0", "feature 1"))
    for text in (*legend.get_texts(), ax.set_xlabel(feature_names[0]), ax.set_ylabel(feature_names[1])):
        text.set_parse_math(False)  # dollar signs in a label must not start mathtext
    ax.set(xlim=extent[:2], ylim=extent[2:])
    return ax


def _get_training_points(classifier: NeighborsClassifier) -> FloatArray:
    check_is_fitted(classifier)
    if getattr(classifier, "outputs_2d_", True) or not hasattr(classifier, "_fit_X"):
        raise InputError(f"classifier must be a neighbors classifier with one output, not {classifier!r}.")
    if classifier.n_features_in_ != 2:
        raise InputError(f"classifier must have exactly 2 features, not {classifier.n_features_in_}.")
    if len(classifier.classes_) > limits.MAX_PLOT_CLASSES:
        raise InputError(
            f"classifier must have at most {limits.MAX_PLOT_CLASSES} classes, not {len(classifier.classes_)}."
        )
    return np.asarray(convert_to_dense(classifier._fit_X), np.float64)


def _predict_class_indices(classifier: NeighborsClassifier, grid: FloatArray) -> IndexArray:
    import pandas as pd

    feature_names = getattr(classifier, "feature_names_in_", None)
    class_indices = np.full(len(grid), _NO_CLASS)
    for chunk in np.array_split(np.arange(len(grid)), 1 + len(grid) // 20_000):
        queries = pd.DataFrame(grid[chunk], columns=feature_names)
        if hasattr(classifier, "radius"):
            nonempty_indices = classifier.radius_neighbors_graph(queries).sum(axis=1).ravel().nonzero()[-1]
            chunk, queries = chunk[nonempty_indices], queries.iloc[nonempty_indices]
        if len(chunk):
            class_indices[chunk] = np.searchsorted(classifier.classes_, classifier.predict(queries))
    return class_indices


def _compute_voronoi_edges(points: FloatArray, lower: FloatArray, upper: FloatArray) -> FloatArray:
    """Return the edges of the Euclidean Voronoi cells of `points`.

    Four distant sentinel sites bound every cell. Their own cells lie outside [`lower`, `upper`].
    """
    center, max_extent = (lower + upper) / 2, (upper - lower).max()
    sentinels = 10.0 * np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
    diagram = Voronoi(np.vstack([sentinels, np.unique((points - center) / max_extent, axis=0)]))
    ridges = np.array(diagram.ridge_vertices)[(diagram.ridge_points >= len(sentinels)).all(axis=1)]
    return np.asarray(diagram.vertices[ridges] * max_extent + center)


def _compute_pixel_edges(
    classifier: NeighborsClassifier,
    points: FloatArray,
    grid: FloatArray,
    pixel_size: FloatArray,
    resolution: int,
) -> FloatArray:
    """Return the edges between adjacent pixels of `grid` whose nearest rows differ."""
    search = NearestNeighbors(
        n_neighbors=1, metric=classifier.metric, p=classifier.p, metric_params=classifier.metric_params
    )
    nearest_rows = search.fit(points).kneighbors(grid, return_distance=False).reshape(resolution, resolution)
    corners = (grid + pixel_size / 2).reshape(resolution, resolution, 2)
    vertical_starts, horizontal_starts = (
        corners[:, :-1][nearest_rows[:, :-1] != nearest_rows[:, 1:]],
        corners[:-1][nearest_rows[:-1] != nearest_rows[1:]],
    )
    ends = np.vstack([vertical_starts - pixel_size * (0, 1), horizontal_starts - pixel_size * (1, 0)])
    return np.stack([np.vstack([vertical_starts, horizontal_starts]), ends], axis=1)
