"""Select the functions to mutate, and the oracles whose contracts should detect each mutant."""

import ast
import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import FunctionType

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.source import find_definition, unwrap
from provenn_proofs.mutants.mutations import list_executable_nodes, list_referenced_functions

type Function = Callable[..., object]


@dataclass(frozen=True)
class MutationTarget:
    function: FunctionType  # without its contracts
    oracles: tuple[Function, ...]  # a mutant survives if all of these still pass
    dependents: tuple[Function, ...]  # their proofs use the body of `function`, so they are not reused


def _has_postcondition(function: Function) -> bool:
    try:
        return bool(unwrap(function)[1].ensures)
    except Unsupported:  # the check of the original reports it
        return bool(getattr(function, "__postconditions__", None))


def _compute_transitive_closure(
    roots: Iterable[Function], list_successors: Callable[[Function], Iterable[Function]]
) -> list[Function]:
    reachable = list(dict.fromkeys(roots))
    for function in reachable:
        try:
            reachable += [successor for successor in list_successors(function) if successor not in reachable]
        except Unsupported:  # the checker reports it if a proof depends on it
            continue
    return reachable


def _list_callees(function: Function) -> list[FunctionType]:
    unwrapped = inspect.unwrap(function)
    if not isinstance(unwrapped, FunctionType):
        return []
    return list_referenced_functions(list_executable_nodes(unwrapped), unwrapped)


@lru_cache(maxsize=1024)
def _list_references(function: Function, is_contract_only: bool = False) -> list[FunctionType]:
    """Return the functions that the source of `function` refers to, in its body or its contracts."""
    unwrapped = inspect.unwrap(function)
    if not isinstance(unwrapped, FunctionType) or not isinstance(
        tree := find_definition(unwrapped), ast.FunctionDef
    ):
        return []
    subtrees = tree.decorator_list if is_contract_only else [tree]
    references = list_referenced_functions(
        (node for subtree in subtrees for node in ast.walk(subtree)), unwrapped
    )
    return [reference for reference in references if not reference.__module__.startswith("icontract")]


def _find_proof_dependencies(oracle: Function) -> set[FunctionType]:
    """Return the functions whose bodies the proof of `oracle` uses. Of a callee with a postcondition, it uses
    only the contract.
    """

    def is_modular(function: Function) -> bool:
        return function is not oracle and _has_postcondition(function)

    functions = _compute_transitive_closure(
        [oracle], lambda function: _list_references(function, is_modular(function))
    )
    return {inspect.unwrap(function) for function in functions if not is_modular(function)}


def find_module_targets(oracles: Sequence[Function]) -> list[MutationTarget]:
    """Return `oracles`, and the callees in their module that have no postcondition, as targets."""

    def list_helpers(function: Function) -> list[FunctionType]:
        return [
            callee
            for callee in _list_callees(function)
            if callee.__module__ == function.__module__ and not _has_postcondition(callee)
        ]

    dependencies, targets = {oracle: _find_proof_dependencies(oracle) for oracle in oracles}, []
    for function in dict.fromkeys(map(inspect.unwrap, _compute_transitive_closure(oracles, list_helpers))):
        dependents = tuple(oracle for oracle in oracles if function in dependencies[oracle])
        targets.append(MutationTarget(function, dependents, (function, *dependents)))
    return targets


def list_reachable_kernels(entry_points: Sequence[Function]) -> list[FunctionType]:
    """Return the functions of `provenn.kernels` that `entry_points` can call, without their contracts."""

    def list_kernel_callees(function: Function) -> list[FunctionType]:
        return [
            callee for callee in _list_callees(function) if callee.__module__.startswith("provenn.kernels")
        ]

    functions = _compute_transitive_closure(entry_points, list_kernel_callees)
    return list(dict.fromkeys(map(inspect.unwrap, reversed(functions))))


def find_theorem_targets(
    kernels: Sequence[FunctionType], theorems: Sequence[Function]
) -> list[MutationTarget]:
    """Return `kernels` as targets. The oracles of each are those of `theorems` that reach it."""
    reachable = {
        theorem: set(map(inspect.unwrap, _compute_transitive_closure([theorem], _list_references)))
        for theorem in theorems
    }
    dependencies = {
        function: _find_proof_dependencies(function)
        for function in _compute_transitive_closure(theorems, _list_references)
        if function in theorems or _has_postcondition(function)
    }
    return [
        MutationTarget(
            kernel,
            tuple(theorem for theorem in theorems if kernel in reachable[theorem]),
            tuple(function for function in dependencies if kernel in dependencies[function]),
        )
        for kernel in kernels
    ]
