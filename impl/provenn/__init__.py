"""Nearest neighbors from proved kernels, and certificates for machine-learning predictions."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Bounds",
    "Box",
    "Certificate",
    "DirtyDataWarning",
    "GaveUp",
    "InputError",
    "Instance",
    "InstanceResult",
    "Interval",
    "KDTree",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "LayerBounds",
    "Matches",
    "MissingExtraError",
    "NearestNeighbors",
    "ProvennError",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "RadiusNeighborsTransformer",
    "Robustness",
    "Verification",
    "cKDTree",
    "certify",
    "forbidden_repair",
    "min_repair",
    "output_bounds",
    "plot_decision_regions",
    "robustness",
    "verify",
    "verify_instances",
]

if TYPE_CHECKING:
    from provenn.dirty.api import certify
    from provenn.dirty.certificate import Certificate
    from provenn.dirty.deadline import GaveUp
    from provenn.dirty.repairs import forbidden_repair, min_repair
    from provenn.dirty.table.features import DirtyDataWarning
    from provenn.domains import Box, Interval
    from provenn.errors import InputError, MissingExtraError, ProvennError
    from provenn.neighbors.estimators.classification import KNeighborsClassifier, RadiusNeighborsClassifier
    from provenn.neighbors.estimators.plot import plot_decision_regions
    from provenn.neighbors.estimators.regression import KNeighborsRegressor, RadiusNeighborsRegressor
    from provenn.neighbors.estimators.unsupervised import (
        KNeighborsTransformer,
        NearestNeighbors,
        RadiusNeighborsTransformer,
    )
    from provenn.neighbors.kdtree import KDTree, cKDTree
    from provenn.neighbors.queries.containers import Matches
    from provenn.networks.bounds import Bounds, LayerBounds, output_bounds
    from provenn.networks.instances import Instance, InstanceResult, verify_instances
    from provenn.networks.verification import Verification, verify
    from provenn.perturbation.api import robustness
    from provenn.perturbation.result import Robustness
else:
    # Names load on first use, so that `import provenn` imports neither z3, scikit-learn nor pandas.
    # Type checkers do not see `__getattr__`, so they reject any other name.
    _EXPORTS = {
        "provenn.dirty.api": ["certify"],
        "provenn.dirty.certificate": ["Certificate"],
        "provenn.dirty.deadline": ["GaveUp"],
        "provenn.dirty.repairs": ["forbidden_repair", "min_repair"],
        "provenn.dirty.table.features": ["DirtyDataWarning"],
        "provenn.domains": ["Box", "Interval"],
        "provenn.errors": ["InputError", "MissingExtraError", "ProvennError"],
        "provenn.neighbors.estimators.classification": ["KNeighborsClassifier", "RadiusNeighborsClassifier"],
        "provenn.neighbors.estimators.plot": ["plot_decision_regions"],
        "provenn.neighbors.estimators.regression": ["KNeighborsRegressor", "RadiusNeighborsRegressor"],
        "provenn.neighbors.estimators.unsupervised": [
            "KNeighborsTransformer",
            "NearestNeighbors",
            "RadiusNeighborsTransformer",
        ],
        "provenn.neighbors.kdtree": ["KDTree", "cKDTree"],
        "provenn.neighbors.queries.containers": ["Matches"],
        "provenn.networks.bounds": ["Bounds", "LayerBounds", "output_bounds"],
        "provenn.networks.instances": ["Instance", "InstanceResult", "verify_instances"],
        "provenn.networks.verification": ["Verification", "verify"],
        "provenn.perturbation.api": ["robustness"],
        "provenn.perturbation.result": ["Robustness"],
    }

    def __getattr__(name: str) -> object:
        for module_name, names in _EXPORTS.items():
            if name in names:
                value = globals()[name] = getattr(import_module(module_name), name)
                return value
        raise AttributeError(f"module 'provenn' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
