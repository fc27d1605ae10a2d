"""Every kernel is part of a registered theorem, and every kernel contract is verified."""

import inspect
import pkgutil
from importlib import import_module
from types import CodeType, FunctionType

import pytest

from provenn import kernels
from provenn_proofs.driver import registry
from provenn_spec.frames import get_modifies_set

THEOREMS = [theorem for area in registry.list_areas() for theorem in registry.load_theorems(area)]
KERNELS = [
    value
    for module in pkgutil.walk_packages(kernels.__path__, "provenn.kernels.")
    if not module.name.startswith("provenn.kernels.crosshair")
    for value in vars(import_module(module.name)).values()
    if isinstance(value, FunctionType) and value.__module__ == module.name
]


def list_global_names(code):
    nested_code = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [*code.co_names, *(name for child in nested_code for name in list_global_names(child))]


def list_referenced_functions(function):
    """Return the functions that the body, the default arguments and the contracts of `function` name."""
    plain_function = inspect.unwrap(function)
    contracts = [contract for group in getattr(function, "__preconditions__", []) for contract in group]
    values = [
        *map(plain_function.__globals__.get, list_global_names(plain_function.__code__)),
        *(plain_function.__defaults__ or ()),
        *(contract.condition for contract in contracts + getattr(function, "__postconditions__", [])),
    ]
    return [
        value
        for value in values
        if isinstance(value, FunctionType) and value.__module__.startswith("provenn")
    ]


def find_reachable_functions(roots):
    reachable, stack = set(), [root for root in roots if isinstance(root, FunctionType)]
    while stack:
        if (function := stack.pop()) not in reachable:
            reachable.add(function)
            stack += list_referenced_functions(function)
    return reachable


def list_unreachable_kernels(theorems):
    reachable = find_reachable_functions(theorem.function or theorem.check for theorem in theorems)
    plain_functions = set(map(inspect.unwrap, reachable))
    return [kernel.__name__ for kernel in KERNELS if inspect.unwrap(kernel) not in plain_functions]


def list_unverified_kernels(theorems):
    """Return the kernels with a contract or a frame condition that none of `theorems` verifies.

    The checker verifies a theorem's `function`. A proof for all sizes also verifies each callee that has a
    postcondition. Any other callee is inlined, which ignores its frame condition.
    """
    callees = find_reachable_functions(theorem.function for theorem in theorems if theorem.bound is None)
    verified = {theorem.function for theorem in theorems} | {
        callee for callee in callees if getattr(callee, "__postconditions__", None)
    }
    return [
        kernel.__name__
        for kernel in KERNELS
        if (kernel is not inspect.unwrap(kernel) or get_modifies_set(kernel) is not None)
        and kernel not in verified
    ]


def test_every_kernel_is_reachable_from_a_theorem():
    assert list_unreachable_kernels(THEOREMS) == []


def test_every_kernel_contract_is_verified():
    assert list_unverified_kernels(THEOREMS) == []


@pytest.mark.parametrize(
    ("list_kernels", "theorem_name", "kernel_name"),
    [
        (list_unreachable_kernels, "min_repair", "find_min_selection"),
        (list_unreachable_kernels, "chord_to_angle_in_reals", "convert_chord_to_angle"),
        (list_unverified_kernels, "budget_vote_contract", "is_top_label_feasible"),
        (list_unverified_kernels, "key_sweep_contract", "compute_key_margin"),
        (list_unverified_kernels, "key_estimate_contract", "estimate_nearest_key"),
    ],
)
def test_missing_theorem_is_detected(list_kernels, theorem_name, kernel_name):
    assert kernel_name in list_kernels([theorem for theorem in THEOREMS if theorem.name != theorem_name])
