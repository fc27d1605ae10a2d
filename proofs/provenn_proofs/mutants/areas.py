"""The kernels that mutation testing covers, by the area of the theorem registry that specifies them."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from types import FunctionType, ModuleType
from typing import NamedTuple

from provenn.compiler.contract_stripping import strip_contracts
from provenn.kernels.intervals import lattice, layers, relaxation, transformers
from provenn.kernels.intervals.decision_trees import bound_leaf_values, restrict_forest
from provenn_proofs.driver import registry
from provenn_proofs.mutants import brute_force, interval_cases
from provenn_proofs.mutants.differential import Case, KernelLoader
from provenn_proofs.mutants.targets import (
    Function,
    MutationTarget,
    find_theorem_targets,
    list_reachable_kernels,
)
from provenn_spec.annotations import enforce_annotations


class _Area(NamedTuple):
    entry_points: Sequence[Function]
    generate_cases: Callable[[KernelLoader], Iterable[Case]]


def _list_functions(*modules: ModuleType) -> list[Function]:
    return [
        value
        for module in modules
        for value in vars(module).values()
        if isinstance(value, FunctionType) and value.__module__ == module.__name__
    ]


AREAS = {
    "knn": _Area(brute_force.KERNELS, brute_force.generate_knn_cases),
    "radius": _Area(brute_force.RADIUS_KERNELS, brute_force.generate_radius_cases),
    "domains": _Area(_list_functions(lattice, transformers, layers), interval_cases.generate_domain_cases),
    "networks": _Area(_list_functions(relaxation), interval_cases.generate_relaxation_cases),
    "robustness": _Area((restrict_forest, bound_leaf_values), interval_cases.generate_tree_cases),
}


@cache
def list_area_kernels(area: str) -> list[FunctionType]:
    """Return the kernels that the entry points of `area` can call, including those of other areas."""
    return list_reachable_kernels(AREAS[area].entry_points)


def find_area_targets(area: str) -> list[MutationTarget]:
    """Return the kernels of `area` that no earlier area has. The oracles are the theorems of `area`."""
    earlier_areas = list(AREAS)[: list(AREAS).index(area)]
    excluded = {kernel for earlier_area in earlier_areas for kernel in list_area_kernels(earlier_area)}
    theorems = [theorem.function for theorem in registry.load_theorems(area) if theorem.function]
    return find_theorem_targets(
        [kernel for kernel in list_area_kernels(area) if kernel not in excluded], theorems
    )


@cache
def load_cases(area: str) -> list[Case]:
    """Return the differential cases of `area`. The first call must not be made under a mutation."""
    with enforce_annotations(False):
        return list(AREAS[area].generate_cases(cache(strip_contracts)))
