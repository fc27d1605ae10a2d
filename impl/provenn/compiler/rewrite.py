"""The compile pass: the only changes made to a kernel's source before Numba sees it.

- Contracts, type hints, docstrings, annotations and ghost assignments are erased.
- `a[i][j]` becomes `a[i, j]`, and computed indices become unsigned, so Numba emits no wraparound check.
- Every value that is read from an array or converted by `float` is widened to 64 bits.
- `power` becomes `math.pow`, which in machine code already overflows to infinity.
"""

import ast
import inspect
import math
import textwrap
from collections.abc import Callable
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import NamedTuple

from provenn_spec import claim, decreases, ghost, invariant
from provenn_spec.floats import power

UNSIGNED, WIDEN, FLOAT64 = "_unsigned_", "_widen_", "_float64_"
_ANNOTATIONS = (claim, decreases, ghost, invariant)


class RewrittenFunction(NamedTuple):
    """A function's rewritten definition, and the values of the global and closure variables it reads."""

    definition: ast.FunctionDef
    free_variables: dict[str, object]


def rewrite_function(function: FunctionType) -> RewrittenFunction:
    """Apply the compile pass to the undecorated `function`."""
    file_lines, _ = inspect.findsource(function)
    if function.__code__ not in _list_code_objects("".join(file_lines)):
        raise RuntimeError(
            f"{function.__code__.co_filename} has changed since it was imported; restart Python"
        )
    lines, first_line_number = inspect.getsourcelines(function)
    definition = ast.parse(textwrap.dedent("".join(lines))).body[0]
    if not isinstance(definition, ast.FunctionDef):
        raise TypeError(f"{function!r} is not defined by a def statement")
    ast.increment_lineno(definition, first_line_number - 1)
    definition.decorator_list, definition.returns, definition.args.defaults = [], None, []
    rewriter = _Rewriter(function)
    rewriter.generic_visit(definition)
    return RewrittenFunction(ast.fix_missing_locations(definition), rewriter.free_variables)


@cache
def _list_code_objects(source: str) -> list[CodeType]:
    """Compile the module `source`, and return its code objects at every nesting level."""
    code_objects = [compile(source, "", "exec", dont_inherit=True)]
    for code in code_objects:
        code_objects += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return code_objects


class _Rewriter(ast.NodeTransformer):
    def __init__(self, function: FunctionType) -> None:
        code = function.__code__
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        scope = function.__globals__ | {name: cell.cell_contents for name, cell in cells}
        for name in code.co_varnames + code.co_cellvars:
            scope.pop(name, None)
        self._scope = scope
        self.free_variables: dict[str, object] = {}

    def _resolve_value(self, node: ast.expr | None) -> object:
        """Return the value of `node` if it is a free variable or a module attribute, and otherwise None."""
        if isinstance(node, ast.Name):
            return self._scope.get(node.id)
        if isinstance(node, ast.Attribute) and isinstance(
            module := self._resolve_value(node.value), ModuleType
        ):
            return getattr(module, node.attr)
        return None

    def _is_annotation(self, node: ast.expr | None) -> bool:
        return isinstance(node, ast.Call) and any(
            self._resolve_value(node.func) is annotation for annotation in _ANNOTATIONS
        )

    def _visit_statement(self, node: ast.Expr | ast.Assign) -> ast.AST:
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if is_docstring or self._is_annotation(node.value):
            return ast.copy_location(ast.Pass(), node)
        return self.generic_visit(node)

    visit_Expr: Callable[..., ast.AST] = _visit_statement
    visit_Assign: Callable[..., ast.AST] = _visit_statement

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        if node.value is None:
            return ast.copy_location(ast.Pass(), node)
        return self._visit_statement(ast.copy_location(ast.Assign([node.target], node.value), node))

    def visit_arg(self, node: ast.arg) -> ast.AST:
        node.annotation = None
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id in self._scope:
            value = self._scope[node.id]
            self.free_variables[node.id] = math.pow if value is power else value
        elif node.id == "float":
            node.id = FLOAT64
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if not isinstance(self._resolve_value(node.value), ModuleType):
            return self.generic_visit(node)
        name = ast.unparse(node).replace(".", "__")
        self.free_variables[name] = self._resolve_value(node)
        return ast.copy_location(ast.Name(name, ast.Load()), node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        array, indices = node.value, _get_indices(node)
        while isinstance(array, ast.Subscript) and not any(
            isinstance(i, ast.Slice) for i in _get_indices(array)
        ):
            indices = _get_indices(array) + indices
            array = array.value
        unsigned_indices = [self._rewrite_index(index) for index in indices]
        node.value = self.visit(array)
        node.slice = (
            unsigned_indices[0] if len(unsigned_indices) == 1 else ast.Tuple(unsigned_indices, ast.Load())
        )
        return _build_call(WIDEN, node) if isinstance(node.ctx, ast.Load) else node

    def _rewrite_index(self, index: ast.expr) -> ast.expr:
        # Tuples need their literal indices at compile time, and a literal -1 keeps its meaning.
        literal = index.operand if isinstance(index, ast.UnaryOp) else index
        new_index: ast.expr = self.visit(index)
        return (
            new_index if isinstance(literal, ast.Constant | ast.Slice) else _build_call(UNSIGNED, new_index)
        )


def _get_indices(node: ast.Subscript) -> list[ast.expr]:
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


def _build_call(name: str, argument: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.Name(name, ast.Load()), [argument], []), argument)
