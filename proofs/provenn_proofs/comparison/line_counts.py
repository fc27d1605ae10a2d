"""Count the lines of the KNN proof."""

import ast
import inspect
from collections.abc import Iterable
from types import ModuleType
from typing import NamedTuple

from provenn_proofs.driver import registry
from provenn_proofs.mutants.brute_force import KERNELS
from provenn_proofs.mutants.targets import list_reachable_kernels

_ANNOTATIONS = ("claim", "decreases", "ghost", "invariant")


class LineCounts(NamedTuple):
    """Line counts of a proof, excluding blank lines, comments, docstrings and `provenn_spec`."""

    proof: int  # annotations, and lemmas with their statements
    contracts: int  # of the kernels, with the predicates in their modules


def _collect_lines(nodes: Iterable[ast.stmt | ast.expr]) -> set[int]:
    return {line for node in nodes for line in range(node.lineno, (node.end_lineno or node.lineno) + 1)}


def _is_annotation(statement: ast.stmt) -> bool:
    call = getattr(statement, "value", None)
    return isinstance(call, ast.Call) and ast.unparse(call.func) in _ANNOTATIONS


def _count_module_lines(module: ModuleType, kernels: set[object]) -> LineCounts:
    source, proof_lines, contract_lines = inspect.getsource(module), set[int](), set[int]()
    for definition in ast.parse(source).body:
        if not isinstance(definition, ast.FunctionDef):
            continue
        if inspect.unwrap(getattr(module, definition.name)) in kernels:
            statements = (node for node in ast.walk(definition) if isinstance(node, ast.stmt))
            proof_lines |= _collect_lines(node for node in statements if _is_annotation(node))
            contract_lines |= _collect_lines(definition.decorator_list)
        else:
            docstring_lines = _collect_lines(definition.body[:1] if ast.get_docstring(definition) else [])
            (proof_lines if definition.decorator_list else contract_lines).update(
                _collect_lines([definition, *definition.decorator_list]) - docstring_lines
            )
    code_lines = {
        line for line, text in enumerate(source.splitlines(), 1) if text.strip()[:1] not in ("", "#")
    }
    return LineCounts(len(proof_lines & code_lines), len(contract_lines & code_lines))


def count_knn_lines() -> LineCounts:
    kernels = list_reachable_kernels(KERNELS)
    theorem_functions = [theorem.function for theorem in registry.load_theorems("knn")]
    modules = {inspect.getmodule(function) for function in (*kernels, *theorem_functions) if function}
    counts = [_count_module_lines(module, set(kernels)) for module in modules if module]
    return LineCounts(*map(sum, zip(*counts, strict=True)))
