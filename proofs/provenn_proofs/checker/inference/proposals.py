"""Lowering of invariants and ranking functions that are proposed as Python source.

A proposal is lowered as if the user had stated it, but as an `ir.Candidate`. So a selected proposal can be
pasted into the function, and no proposal is assumed unless `vcgen` proves it.
"""

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from types import FunctionType
from typing import TYPE_CHECKING

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import annotations, calls, contracts, expressions, sequences, values
from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.frontend.context import Checking, Context, Diverged
from provenn_proofs.checker.frontend.values import ArrayView, ListReference, Scalar, Value
from provenn_proofs.checker.inference import syntax
from provenn_proofs.checker.inference.houdini import INFERRED
from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import BOOL, INT, Symbol, Term
from provenn_proofs.checker.source import find_assigned_names

if TYPE_CHECKING:
    from provenn_proofs.checker.frontend.loops import LoopHead

RANK_PREFIX = "proposed: "
_IMPURE_STATEMENTS = (ir.Assume, ir.Assert, ir.Store, ir.HavocField, ir.Loop)


@dataclass(eq=False)
class LoopInfo:
    """A loop of the source, the names that its invariants may read, and what is proposed for it."""

    node: ast.For | ast.While
    function: FunctionType
    has_stated_invariants: bool
    types: dict[str, ty.Type]  # of each readable name, including `index_name` and the entry names
    modified_names: list[str]
    entry_names: dict[str, str]  # for each modified variable, the ghost name of its value on entry
    index_name: str | None  # counts the iterations of a `for` loop
    is_index_synthetic: bool  # the source has no variable for `index_name`
    invariants: dict[str, bool] = field(default_factory=dict)  # whether each is linear and quantifier-free
    ranks: Sequence[str] = ()
    uses_rank_templates: bool = True
    uses_invariant_templates: bool = True

    def list_names(self, sort: t.Sort) -> list[str]:
        return [
            name for name, kind in self.types.items() if isinstance(kind, ty.ScalarType) and kind.sort is sort
        ]

    def get_element_type(self, name: str) -> ty.Type | None:
        """Return the type of the items of `name`, or None if it may be anything but a sequence."""
        options = kind.options if isinstance(kind := self.types[name], ty.UnionType) else [kind]
        elements = [
            option.element
            for option in options
            if isinstance(option, ty.ListType | ty.SequenceType | ty.ArrayType)
        ]
        return ty.join_types(*elements) if len(elements) == len(options) else None

    def list_sequences(self) -> list[str]:
        return [name for name in self.types if self.get_element_type(name) is not None]

    def list_quantities(self) -> list[str]:
        return [*self.list_names(INT), *(f"len({name})" for name in self.list_sequences())]


def _is_readable(value: Value) -> bool:
    return bool(values.list_cases(value)) and all(
        isinstance(option, (Scalar, *sequences.CONTAINERS)) or option == values.NONE
        for _, option in values.list_cases(value)
    )


def _find_index_target(node: ast.For) -> str | None:
    match node.target, node.iter:
        case ast.Name(name), ast.Call(ast.Name("range")) if name != "_":
            return name
        case ast.Tuple([ast.Name(name), _]), ast.Call(ast.Name("enumerate"), [_], []):
            return name
    return None


def _parse_formula(source: str, loop_node: ast.AST) -> ast.expr:
    return ast.increment_lineno(ast.parse(source, mode="eval").body, getattr(loop_node, "lineno", 1) - 1)


def _lower_pure(context: Context, lower: Callable[[], object]) -> list[ir.Statement] | None:
    """Return what `lower` emits, unless it is unsupported, assumes a fact or writes to the heap."""
    mode = context.derive_mode(Checking.TOTAL, is_annotation=True)
    try:
        with context.override(
            statements=[], mode=mode, scope=context.scope.create_child(), node=context.node
        ):
            lower()
            body = context.statements
    except Unsupported, Diverged:
        return None
    is_impure = any(isinstance(statement, _IMPURE_STATEMENTS) for statement in ir.walk_statements(body))
    return None if is_impure else body


class Proposals:
    """Records each loop that a lowering meets, and adds the loop's proposals to it."""

    def __init__(self) -> None:
        self.loops: dict[ast.AST, LoopInfo] = {}
        self.sources: dict[ir.Candidate, tuple[LoopInfo, str]] = {}
        # An unknown relation over each loop's quantities. It is read as a Horn predicate, and never selected.
        self.predicates: dict[ir.Candidate, Symbol] = {}
        self.predicate_arguments: dict[Symbol, tuple[LoopInfo, list[str]]] = {}
        self.origins: dict[ir.Origin, LoopInfo] = {}
        self._generated_names: set[str] = set()

    def _describe_loop(
        self, context: Context, head: LoopHead, node: ast.For | ast.While, writes_heap: bool
    ) -> LoopInfo:
        definition = calls.get_definition(context.scope.function)
        reserved_names = {part.id for part in ast.walk(definition) if isinstance(part, ast.Name)}
        reserved_names |= context.scope.local_names | context.scope.function.__globals__.keys()

        def create_name(stem: str) -> str:
            name = next(syntax.iter_fresh_names(stem, reserved_names | self._generated_names))
            self._generated_names.add(name)
            return name

        targets = find_assigned_names(node.target) if isinstance(node, ast.For) else frozenset[str]()
        variables = {
            name: value
            for name, value in head.variables.items()
            if _is_readable(value)
            and name not in targets
            and name not in context.scope.ghost_names
            and name != "_"
        }
        modified_names = [
            name
            for name, value in variables.items()
            if name in head.phis or (writes_heap and isinstance(value, ListReference | ArrayView))
        ]
        entry_names = {name: create_name(f"{name}_entry") for name in modified_names}
        types = {name: value.type for name, value in variables.items()}
        index_name = index_target = None
        if isinstance(node, ast.For):
            index_name = (index_target := _find_index_target(node)) or create_name("index")
            types[index_name] = ty.INT_TYPE
            modified_names.append(index_name)
        types |= {entry_name: types[name] for name, entry_name in entry_names.items()}
        return LoopInfo(
            node,
            context.scope.function,
            bool(head.heading.invariants),
            types,
            modified_names,
            entry_names,
            index_name,
            index_name != index_target,
        )

    def add_candidates(self, context: Context, head: LoopHead, loop: ir.Loop, writes_heap: bool) -> None:
        """Add the loop's proposals to `loop`. The statements that record its entry state go before it."""
        if isinstance(node := head.node, ast.comprehension):
            return
        if node not in self.loops:
            self.loops[node] = self._describe_loop(context, head, node, writes_heap)
        info = self.origins[loop.origin] = self.loops[node]
        ghost_values = self._capture_entry_values(context, head, info)
        unreadable_names = {
            name
            for name in info.types
            if not _is_readable(ghost_values.get(name) or head.variables.get(name, values.UNBOUND))
        }
        unreadable_names |= context.scope.local_names - info.types.keys()
        unreadable_names.discard(info.index_name or "")

        def lower_candidate(lower: Callable[[Callable[[Term], None]], None]) -> list[ir.Statement] | None:
            def lower_in_scope(emit: Callable[[Term], None]) -> None:
                context.scope.variables.update(ghost_values)
                if info.index_name and not info.is_index_synthetic:
                    head.bind_target(context)
                lower(emit)

            return _lower_pure(
                context, partial(annotations.lower_invariant, context, lower_in_scope, INFERRED)
            )

        for source, is_linear in info.invariants.items():
            if unreadable_names.isdisjoint(syntax.list_free_names(source)) and (
                body := lower_candidate(
                    partial(contracts.lower_conjuncts, context, _parse_formula(source, node))
                )
            ):
                loop.invariants.append(candidate := ir.Candidate(source, body, is_quantified=not is_linear))
                self.sources[candidate] = info, source
        arguments = [*info.list_quantities(), *info.list_names(BOOL)]
        symbol = Symbol(f"loop!{list(self.loops).index(node)}", BOOL)

        def lower_predicate(emit: Callable[[Term], None]) -> None:
            operands = [
                expressions.evaluate_expression(context, _parse_formula(source, node)) for source in arguments
            ]
            terms = [operand.term for operand in operands if isinstance(operand, Scalar)]
            if [term.sort for term in terms] != [
                BOOL if source in info.list_names(BOOL) else INT for source in arguments
            ]:
                raise Unsupported("a loop whose variables have other types in another call")
            emit(t.apply(symbol, *terms))

        if unreadable_names.isdisjoint(info.types) and (body := lower_candidate(lower_predicate)):
            loop.invariants.append(candidate := ir.Candidate("the Horn predicate", body))
            self.predicates[candidate], self.predicate_arguments[symbol] = symbol, (info, arguments)

    def replaces_templates(self, head: LoopHead) -> bool:
        """Return whether the loop gets only the templates that a loop with stated invariants gets."""
        return head.node in self.loops and not self.loops[head.node].uses_invariant_templates

    def _capture_entry_values(self, context: Context, head: LoopHead, info: LoopInfo) -> dict[str, Value]:
        """Emit a copy of each modified variable, and return the values of the generated names."""
        ghost_values: dict[str, Value] = {}

        def capture(name: str, value: Value) -> None:
            ghost_values[name] = context.evaluate_total(
                lambda: context.bind(sequences.freeze_value(context, value), "ghost")
            )

        for name, entry_name in info.entry_names.items():
            if _is_readable(value := head.entry_variables.get(name, values.UNBOUND)):
                if (body := _lower_pure(context, partial(capture, entry_name, value))) is None:
                    ghost_values.pop(entry_name, None)
                context.statements += body or []
        if head.cursor and info.index_name and info.is_index_synthetic:
            ghost_values[info.index_name] = values.wrap_term(
                head.cursor.get_distance(head.cursor.start, head.counter)
            )
        return ghost_values

    def extend_ranks(
        self, context: Context, head: LoopHead, ranks: Mapping[str, list[Term]]
    ) -> dict[str, list[Term]]:
        """Return the templates' `ranks`, and then the proposed ones under their source text."""
        info = self.loops.get(head.node)
        extended_ranks = dict(ranks) if info is None or info.uses_rank_templates else {}

        def lower_rank(source: str) -> None:
            formula = _parse_formula(source, head.node)
            extended_ranks[RANK_PREFIX + source] = annotations.evaluate_rank(context, formula)

        for source in info.ranks if info else ():
            names = context.scope.local_names.intersection(syntax.list_free_names(source))
            if all(_is_readable(context.scope.variables.get(name, values.UNBOUND)) for name in names):
                if (body := _lower_pure(context, partial(lower_rank, source))) is None:
                    extended_ranks.pop(RANK_PREFIX + source, None)
                context.statements += body or []
        return extended_ranks
