"""The specification is independent of the kernels, and every kernel has a frame condition."""

import inspect
import math
import pkgutil
from importlib import import_module

import numpy as np
import pytest
from scipy.spatial import distance

import provenn
from provenn.compiler import CompiledKernel
from provenn.compiler.native import collect_functions
from provenn_proofs.checker.frontend import hints, types
from provenn_proofs.driver import registry
from provenn_spec.frames import get_modifies_set
from provenn_spec.neighbors.metrics import Metric, compute_key


def list_module_values(prefix):
    module_names = [module.name for module in pkgutil.walk_packages(provenn.__path__, "provenn.")]
    return [
        value
        for name in module_names
        if name.startswith(prefix)
        for value in vars(import_module(name)).values()
    ]


def has_array_parameter(function):
    parameter_types = hints.get_parameter_types(function).values()
    return any(
        isinstance(part, types.ArrayType) for each in parameter_types for part in types.walk_type(each)
    )


def test_compiled_kernels_exclude_specification_functions():
    program = {}
    for value in list_module_values("provenn."):
        if isinstance(value, CompiledKernel):
            collect_functions(inspect.unwrap(value.kernel), program)

    assert len(program) > 100
    assert [function for function in program if function.__module__.startswith("provenn_spec")] == []


def test_contracted_kernels_declare_frame_conditions():
    theorem_functions = [
        theorem.function for area in registry.list_areas() for theorem in registry.load_theorems(area)
    ]
    contracted_functions = [
        value
        for value in list_module_values("provenn.kernels") + theorem_functions
        if hasattr(value, "__postconditions__")
    ]
    kernels = set(filter(has_array_parameter, map(inspect.unwrap, contracted_functions)))

    assert len(kernels) > 50
    assert [kernel.__name__ for kernel in kernels if get_modifies_set(kernel) is None] == []


@pytest.mark.parametrize("p", [1.0, 1.5, 2.0, 3.0, 7.0, math.inf])
@pytest.mark.parametrize("periods", [[], [1.0, math.inf, 2.0]])
def test_specification_key_matches_scipy_minkowski(p, periods):
    for point, query in np.random.default_rng(0).random((50, 2, 3)):
        images = [point + shift for shift in ([0, 0, 0], [1, 0, 0], [-1, 0, 0])] if periods else [point]
        key = compute_key(point.tolist(), query.tolist(), Metric(p, periods))

        expected = min(distance.minkowski(image, query, p) for image in images)
        assert (key if p == math.inf else key ** (1 / p)) == pytest.approx(expected)
