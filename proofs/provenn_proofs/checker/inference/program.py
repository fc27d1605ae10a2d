"""The expressions of a function and its contracts that suggest invariants for one loop."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from types import FunctionType

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import calls
from provenn_proofs.checker.frontend.unit import Target
from provenn_proofs.checker.inference import syntax
from provenn_proofs.checker.inference.traces import FAILED, Trace, get_namespace
from provenn_proofs.checker.logic.terms import INT
from provenn_proofs.checker.source import list_parameters, unwrap

MAX_INLINING_DEPTH, MAX_BOUND_NAMES, MAX_RESULTS = 3, 8, 4


def _get_returned_expression(function: FunctionType) -> ast.expr | None:
    """Return the body of a lambda, or of a function that is only a `return`."""
    try:
        body = calls.get_definition(unwrap(function)[0]).body
    except Unsupported:
        return None
    match body:
        case ast.expr():
            return body
        case [ast.Return(value)] | [ast.Expr(ast.Constant()), ast.Return(value)]:
            return value
    return None


def _expand_conjuncts(node: ast.expr, function: FunctionType, depth: int = 0) -> Iterator[str]:
    """Yield the conjuncts of `node`, and those of the nonrecursive predicates that it calls."""
    for part in syntax.iter_conjuncts(node):
        match part:
            case ast.Call(ast.Name(name), arguments, []) if (
                depth < MAX_INLINING_DEPTH
                and isinstance(callee := get_namespace(function).get(name), FunctionType)
                and callee.__globals__ is function.__globals__
                and (body := _get_returned_expression(callee))
                and name not in syntax.list_free_names(source := ast.unparse(body))
            ):
                source = syntax.rename_bound_names(source, syntax.iter_fresh_names(f"_bound{depth}_", ()))
                parameters = list_parameters(calls.get_definition(callee))
                source = syntax.substitute(
                    source, dict(zip(parameters, map(ast.unparse, arguments), strict=False))
                )
                yield from _expand_conjuncts(syntax.parse_expression(source), function, depth + 1)
            case _:
                yield ast.unparse(part)


def _list_conjuncts(clauses: Sequence[FunctionType]) -> list[str]:
    bodies = [(clause, _get_returned_expression(clause)) for clause in clauses]
    return [part for clause, body in bodies if body for part in _expand_conjuncts(body, clause)]


def _iter_assertions(
    nodes: Iterable[ast.AST], exemptions: tuple[str, ...]
) -> Iterator[tuple[ast.expr, tuple[str, ...]]]:
    """Yield each asserted condition, alone and with the conditions under which a branch skips it."""
    for node in nodes:
        if isinstance(node, ast.Assert):
            yield from ((node.test, prefix) for prefix in dict.fromkeys([(), exemptions]))
        elif isinstance(node, ast.If):
            yield from _iter_assertions(node.body, (*exemptions, syntax.negate(ast.unparse(node.test))))
            yield from _iter_assertions(node.orelse, (*exemptions, ast.unparse(node.test)))
        elif isinstance(node, ast.stmt):
            yield from _iter_assertions(ast.iter_child_nodes(node), exemptions)


def list_constants(target: Target, functions: Sequence[FunctionType]) -> list[int]:
    """Return the integer literals and global integers that `functions` and the contracts mention."""
    constants = set[int]()
    for function in (*functions, *target.contracts.clauses):
        namespace = get_namespace(function := unwrap(function)[0])
        for node in ast.walk(calls.get_definition(function)):
            match node:
                case ast.UnaryOp(ast.USub(), ast.Constant(int(value))):
                    constants.add(-value)
                case ast.Constant(int(value)):
                    constants.add(int(value))
                case ast.Name(name) if type(namespace.get(name)) is int:
                    constants.add(namespace[name])
    return sorted(constants)


class Program:
    """Each expression is source text over the names that the loop of `trace` can read."""

    def __init__(self, target: Target, trace: Trace, constants: Sequence[int]) -> None:
        self.trace, self.loop, self.constants, self._target = trace, trace.loop, constants, target
        self.definition = calls.get_definition(self.loop.function)
        reserved_names = {
            *self.loop.types,
            *self.loop.function.__code__.co_varnames,
            *get_namespace(self.loop.function),
        }
        reserved_names |= {
            node.id for root in self.definition_body for node in ast.walk(root) if isinstance(node, ast.Name)
        }
        self.element_index, *self._bound_names = islice(
            syntax.iter_fresh_names("k", reserved_names), MAX_BOUND_NAMES
        )
        self.parameters = list_parameters(calls.get_definition(target.function))
        for name in self.loop.list_sequences():
            if (entry_name := self.loop.entry_names.get(name)) and all(
                repr(state[name]) == repr(state[entry_name]) for state in trace.states
            ):
                self.loop.modified_names.remove(name)

    def normalize(self, source: str) -> str:
        """Rename the bound variables of `source`, so that they capture no variable of the function."""
        return syntax.rename_bound_names(source, self._bound_names)

    @cached_property
    def preconditions(self) -> list[str]:
        return list(map(self.normalize, _list_conjuncts(self._target.contracts.requires)))

    @cached_property
    def _results(self) -> list[str]:
        returned = [
            node.value for node in ast.walk(self.definition) if isinstance(node, ast.Return) and node.value
        ]
        returned.sort(key=lambda node: -node.lineno)
        sources = [self.normalize(ast.unparse(node)) for node in returned]
        return list(dict.fromkeys(sources))[:MAX_RESULTS] or ["None"]

    @cached_property
    def goals(self) -> list[str]:
        """The conjuncts of the postcondition, with `result` still free, and those of the assertions."""
        entry_names = self.loop.entry_names
        replacements = {
            name: entry_names[name]
            for name in self.parameters
            if name in entry_names and name not in self.loop.list_sequences()
        }
        for name, capture in self._target.contracts.snapshots:
            match _get_returned_expression(capture):
                case (
                    ast.Subscript(ast.Name(copied), ast.Slice(None, None, None))
                    | ast.Call(ast.Name("list"), [ast.Name(copied)])
                    | ast.Call(ast.Attribute(ast.Name(copied), "copy"), [])
                ):
                    replacements[f"OLD.{name}"] = entry_names.get(copied, copied)
                case ast.expr() as body:
                    replacements[f"OLD.{name}"] = syntax.substitute(
                        self.normalize(ast.unparse(body)), entry_names
                    )
        goals = [
            syntax.substitute(self.normalize(source), replacements)
            for source in _list_conjuncts(self._target.contracts.ensures)
        ]
        assertions = list(_iter_assertions(self.definition_body, ()))
        return [
            *goals,
            *(
                self.normalize(syntax.join_disjuncts(*exemptions, part))
                for test, exemptions in assertions
                for part in _expand_conjuncts(test, self.loop.function)
            ),
        ]

    @cached_property
    def instantiated_goals(self) -> list[str]:
        """The goals for each value that the function might return."""
        results = dict.fromkeys(
            [*self._results, *(name for name in self.loop.modified_names if name in self.loop.entry_names)]
        )
        return list(
            dict.fromkeys(
                syntax.substitute(goal, {"result": result}) for result in results for goal in self.goals
            )
        )

    @cached_property
    def returned_goals(self) -> list[str]:
        return list(
            dict.fromkeys(
                syntax.substitute(goal, {"result": result}) for result in self._results for goal in self.goals
            )
        )

    def is_defined(self, source: str) -> bool:
        return any(value is not FAILED for value in self.trace.evaluate(source, self.trace.states[:20]))

    def list_tests(self, root: ast.AST) -> list[str]:
        """Return the comparisons in `root`. An integer that is used as a condition is compared with 0."""
        tests = [self.normalize(ast.unparse(part)) for part in syntax.iter_comparisons(root)]
        for node in ast.walk(root):
            if isinstance(node, ast.If | ast.While | ast.IfExp):
                operands = node.test.values if isinstance(node.test, ast.BoolOp) else [node.test]
                tests += [
                    f"({ast.unparse(part)}) != 0"
                    for part in operands
                    if isinstance(part, ast.BinOp) or ast.unparse(part) in self.loop.list_names(INT)
                ]
        return list(dict.fromkeys(tests))

    @cached_property
    def conditions(self) -> list[str]:
        """The comparisons of the function and its contracts that have a value at the loop head."""
        roots = [
            self.loop.node,
            *map(syntax.parse_expression, self.returned_goals),
            *self.definition_body,
            *map(syntax.parse_expression, self.preconditions),
        ]
        tests = dict.fromkeys(test for root in roots for test in self.list_tests(root))
        return [
            test
            for test in tests
            if not syntax.find_bound_names(syntax.parse_expression(test)) and self.is_defined(test)
        ]

    @property
    def definition_body(self) -> Sequence[ast.AST]:
        return self.definition.body if isinstance(self.definition.body, list) else [self.definition.body]

    @cached_property
    def columns(self) -> dict[str, list[int]]:
        """Each integer quantity's values in the sampled states. Those that the loop modifies are last."""
        quantities = sorted(
            self.loop.list_quantities(),
            key=lambda source: (self.trace.is_varying(source), source != self.loop.index_name),
        )
        columns = {source: self.trace.evaluate(source) for source in quantities}
        return {
            source: column
            for source, column in columns.items()
            if all(type(value) is int for value in column)
        }

    @cached_property
    def distinct_columns(self) -> dict[str, list[int]]:
        """`columns`, without unmodified quantities that are constant or repeat an earlier one."""
        distinct: dict[str, list[int]] = {}
        for source, column in self.columns.items():
            if self.trace.is_varying(source) or (len(set(column)) > 1 and column not in distinct.values()):
                distinct[source] = column
        return distinct

    @cached_property
    def counters(self) -> list[str]:
        """The quantities that the loop modifies, without those that repeat an earlier one."""
        columns = {tuple(column): source for source, column in reversed(self.distinct_columns.items())}
        return [
            source
            for source in self.distinct_columns
            if source in columns.values() and self.trace.is_varying(source)
        ]

    @cached_property
    def integer_variables(self) -> list[str]:
        return [name for name in self.loop.list_names(INT) if name not in self.loop.entry_names.values()]

    @cached_property
    def index_expressions(self) -> list[str]:
        """The function's compound subscripts and range bounds that are integers at the loop head."""
        nodes: list[ast.expr] = []
        for node in (node for root in self.definition_body for node in ast.walk(root)):
            match node:
                case ast.Call(ast.Name("range"), arguments):
                    nodes += arguments
                case ast.Subscript(_, index):
                    nodes.append(index)
        sources = dict.fromkeys(
            self.normalize(ast.unparse(node)) for node in nodes if isinstance(node, ast.BinOp | ast.Call)
        )
        return [
            source for source in sources if all(type(value) is int for value in self.trace.evaluate(source))
        ]

    @cached_property
    def positions(self) -> list[str]:
        """The expressions that may mark how far the loop has come."""
        bases = [*self.counters, *filter(self.trace.is_varying, self.index_expressions)]
        sources = [syntax.add_offset(base, offset) for offset in (0, 1, -1) for base in bases]
        distinct: dict[tuple[int, ...], str] = {}
        for source in sources:
            distinct.setdefault(tuple(self.trace.evaluate(source)), source)
        return list(distinct.values())

    def is_position_in(self, position: str, sequence_name: str) -> bool:
        return self.trace.holds(f"0 <= {position} <= len({sequence_name}) + 1", self.trace.states[:40])

    @cached_property
    def first_iteration_test(self) -> str | None:
        """A condition that is true on entry, and false after an iteration."""
        match self.loop.node:
            case ast.For(iter=ast.Call(_, [start, _, *_])) if not self.loop.is_index_synthetic:
                return f"{self.loop.index_name} == ({self.normalize(ast.unparse(start))})"
            case ast.For():
                return f"{self.loop.index_name} == 0"
        later_states = [state for _, state in self.trace.transitions]
        names = [name for name in self.loop.list_names(INT) if name in self.loop.entry_names]
        tests = [f"{name} == {self.loop.entry_names[name]}" for name in names]
        exact_tests = (test for test in tests if self.trace.holds(syntax.negate(test), later_states))
        return next(exact_tests, " and ".join(tests) or None)
