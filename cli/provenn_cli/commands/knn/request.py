"""The options of `provenn knn`, and the validation of their combinations."""

import json
import math
from dataclasses import dataclass
from pathlib import Path

from provenn.errors import InputError
from provenn_cli.options import TableSource, validate_distinct_paths

DEFAULT_K = 5
_IMAGE_SUFFIXES = (".png", ".svg", ".pdf")


@dataclass(frozen=True)
class Request:
    train: str
    queries: str | None
    k: int | None
    radius: float | None
    labels: list[str]
    regress: bool
    weights: str
    proba: bool
    exact_labels: bool
    outlier_label: str | None
    features: list[str] | None
    metric: str
    p: float | None
    metric_params: str | None
    degrees: bool
    boxsize: str | None
    max_distance: float | None
    leaf_size: int
    plot: Path | None
    out: Path | None
    jobs: int | None
    sources: list[TableSource]  # `train`, then `queries` if it is given

    def __post_init__(self) -> None:
        """Raise InputError for an option that would have no effect."""
        is_classification, has_radius = bool(self.labels) and not self.regress, self.radius is not None
        validate_distinct_paths([name for name in (self.train, self.queries) if name], [self.out, self.plot])
        violations = {
            "Give -k or --radius, not both.": self.k is not None and has_radius,
            "--regress and --weights need --label.": (self.regress or self.weights != "uniform")
            and not self.labels,
            "--proba and --plot need --label, without --regress.": (self.proba or self.plot)
            and not is_classification,
            "--outlier-label needs --radius and --label, without --regress.": self.outlier_label is not None
            and not (is_classification and has_radius),
            "--max-distance cannot be combined with --label or --radius.": self.max_distance is not None
            and (self.labels or has_radius),
            "--plot requires exactly one --label.": self.plot and len(self.labels) > 1,
            "--max-distance must be a number.": math.isnan(self.max_distance or 0),
            "-p requires --metric minkowski.": self.p is not None and self.metric != "minkowski",
            "--degrees requires --metric haversine.": self.degrees and self.metric != "haversine",
            "--features names no column.": self.features == [],
            f"The --plot path must end in {', '.join(_IMAGE_SUFFIXES)}.": self.plot
            and self.plot.suffix.lower() not in _IMAGE_SUFFIXES,
        }
        for message, is_violated in violations.items():
            if is_violated:
                raise InputError(message)

    @property
    def neighbor_count(self) -> int:
        return self.k or DEFAULT_K

    @property
    def minkowski_order(self) -> float:
        return 2.0 if self.p is None else self.p

    def parse_metric_params(self) -> dict[str, object]:
        """Return the estimator's `metric_params`, from --metric-params and --boxsize."""
        try:
            parameters = json.loads(self.metric_params or "{}")
        except ValueError as error:
            raise InputError(f"--metric-params is not JSON: {error}.") from error
        if not isinstance(parameters, dict):
            raise InputError('--metric-params must be a JSON object, such as {"w": [1, 4]}.')
        if self.boxsize is not None:
            try:
                parameters["boxsize"] = [float(length) for length in self.boxsize.split(",")]
            except ValueError:
                raise InputError(f"--boxsize takes comma-separated lengths, not {self.boxsize!r}.") from None
        return parameters
