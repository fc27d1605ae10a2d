"""The theorem registry: the theorems about provenn, by area."""

import pkgutil
from importlib import import_module

from provenn_proofs import theorems
from provenn_proofs.checker.decorators import enable_contracts
from provenn_proofs.theorem import Theorem

_FIRST_AREA = "knn"


def list_areas() -> list[str]:
    names = (
        module.name for module in pkgutil.iter_modules(theorems.__path__) if not module.name.startswith("_")
    )
    return sorted(names, key=lambda name: (name != _FIRST_AREA, name))


def load_theorems(area: str) -> list[Theorem]:
    with enable_contracts():  # so that `python -O` changes no verdict
        return list(import_module(f"{theorems.__name__}.{area}").THEOREMS)
