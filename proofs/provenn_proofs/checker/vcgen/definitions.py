"""Pure recursive procedures as function symbols, which the solver unfolds.

The defining equation is given only where a ranking function decreases, so it is consistent for every body.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.quantifiers import (
    create_fresh_variable,
    forall,
    lift_parameters,
    substitute,
)
from provenn_proofs.checker.logic.solver import PathCondition
from provenn_proofs.checker.logic.terms import TRUE, ZERO, Symbol, Term
from provenn_proofs.checker.vcgen.heap import Map
from provenn_proofs.checker.vcgen.state import State, split_path

if TYPE_CHECKING:
    from provenn_proofs.checker.vcgen.inductive import InductiveGenerator

_INDICES = [t.variable(f"j{depth}") for depth in range(8)]
_HEAP_STATEMENTS = (ir.Load, ir.Store, ir.Allocate, ir.HavocField, ir.Havoc, ir.Assume, ir.Loop)
_MODEL_CONDITIONS = (ir.ObligationKind.DOMAIN, ir.ObligationKind.OVERFLOW)


@dataclass
class Definition:
    """One procedure, specialized to the structure of its map arguments, as a function of `parameters`."""

    procedure: ir.Procedure
    arguments: list[Term | Map]
    parameters: list[Term]
    symbols: list[Symbol] = field(default_factory=list)
    equation: Term = TRUE
    safety: Term = TRUE  # implies that the call terminates without a failure
    recursive_calls: list[tuple[tuple[Term, ...], Term, dict[Term, Term]]] = field(default_factory=list)

    def instantiate(self, formula: Term, values: Sequence[Term]) -> Term:
        return substitute(formula, dict(zip(self.parameters, values, strict=True)))

    def record_recursive_call(self, arguments: Sequence[Term | Map], state: State) -> list[Term]:
        changes = {}
        for old, new in zip(self.arguments, arguments, strict=True):
            if isinstance(old, Term) and isinstance(new, Term):
                changes[old] = new
            elif old is not new:
                raise Unsupported(
                    f"{self.procedure.name} recurses on a changed sequence; give it a postcondition"
                )
        self.recursive_calls.append((state.binders[1:], state.path.guard, changes))
        values = [changes.get(parameter, parameter) for parameter in self.parameters]
        return [t.apply(symbol, *values) for symbol in self.symbols]

    def is_decreasing(self, rank: Term, *, stays_nonnegative: bool) -> Term:
        conditions = []
        for binders, guard, changes in self.recursive_calls:
            next_rank = substitute(rank, changes)
            decreases = t.and_(t.lt(next_rank, rank), t.le(ZERO, next_rank if stays_nonnegative else rank))
            conditions.append(forall(binders, t.implies(guard, decreases)))
        return t.and_(*conditions)


@dataclass
class DefinitionTable:
    definitions: dict[tuple[ir.Procedure, tuple[Term, ...]], Definition] = field(default_factory=dict)
    in_progress: list[Definition] = field(default_factory=list)


def apply_definition(generator: InductiveGenerator, call: ir.Call, state: State) -> None:
    table, arguments = (
        generator.definition_table,
        [generator.evaluate_operand(argument, state) for argument in call.arguments],
    )
    if table.in_progress and table.in_progress[-1].procedure is call.procedure:
        results = table.in_progress[-1].record_recursive_call(arguments, state)
    else:
        if any(definition.procedure is call.procedure for definition in table.in_progress):
            raise Unsupported("functions that call each other", call.origin.site)
        arities = [parameter.data.type.arity for parameter in call.procedure.parameters]
        bodies = [
            value(*_INDICES[:arity]) if isinstance(value, Map) else value
            for value, arity in zip(arguments, arities, strict=True)
        ]
        patterns, values = lift_parameters(bodies, _INDICES)
        if (call.procedure, patterns) not in table.definitions:
            try:
                definition = _create_definition(generator, call.procedure, patterns, list(values))
            except Unsupported as error:
                raise Unsupported(error.construct, error.site or call.origin.site) from None
            table.definitions[call.procedure, patterns] = definition
        definition = table.definitions[call.procedure, patterns]
        if call.is_checked:
            generator.emit_obligation(
                definition.instantiate(definition.safety, list(values.values())), call.origin, state
            )
        results = [t.apply(symbol, *values.values()) for symbol in definition.symbols]
    state.variables.update(zip(call.targets, results, strict=True))


def _create_map(pattern: Term) -> Map:
    return Map(lambda *indices: substitute(pattern, dict(zip(_INDICES, indices, strict=False))))


def _create_definition(
    generator: InductiveGenerator, procedure: ir.Procedure, patterns: tuple[Term, ...], parameters: list[Term]
) -> Definition:
    is_pure = not any(
        isinstance(statement, _HEAP_STATEMENTS) for statement in ir.walk_statements(procedure.body)
    )
    if not is_pure or any(result.data.type.arity for result in procedure.results):
        raise Unsupported(
            f"recursion in {procedure.name}, which has a loop, a write or a sequence as its result; "
            "give it a postcondition"
        )
    arguments: list[Term | Map] = [
        _create_map(pattern) if parameter.data.type.arity else pattern
        for parameter, pattern in zip(procedure.parameters, patterns, strict=True)
    ]
    table, definition = generator.definition_table, Definition(procedure, arguments, parameters)
    definition.symbols = [
        Symbol(
            f"{procedure.name}!{len(table.definitions)}.{len(table.in_progress)}.{position}",
            result.sort,
            unfold=lambda application: definition.instantiate(definition.equation, application.args),
        )
        for position, result in enumerate(procedure.results)
    ]
    state = State.create(PathCondition())
    state.variables = dict(zip(procedure.parameters, arguments, strict=True))
    state.binders = (TRUE,)  # the parameters are bound, so every condition belongs to the guard
    entry, ranks = state.path, _evaluate_ranks(generator, procedure, state.copy())
    outer = generator.obligations, generator.handlers, generator.diverted_count
    generator.obligations, generator.handlers = [], []
    table.in_progress.append(definition)
    try:
        final_state, obligations = generator.execute_merged(procedure.body, state), generator.obligations
    finally:
        table.in_progress.pop()
        generator.obligations, generator.handlers, generator.diverted_count = outer
    if final_state is None:
        raise Unsupported(f"the recursive function {procedure.name}, which never returns")
    does_return, assumptions = split_path(final_state.path, entry)
    if assumptions:
        raise Unsupported(f"a sort, a filter or an extremum in the recursive function {procedure.name}")
    rank = _select_rank(generator, definition, ranks)
    equations = [
        t.eq(t.apply(symbol, *parameters), generator.evaluate(result, final_state))
        for symbol, result in zip(definition.symbols, procedure.results, strict=True)
    ]
    conditions = [t.implies(obligation.guard, obligation.goal) for obligation in obligations]
    closed_formula = [
        forall(sorted(condition.variables.difference(parameters), key=lambda term: term.order), condition)
        for condition in conditions
    ]
    # An unchecked call has no safety obligation. Outside an operation's domain the equation would be wrong,
    # and a read past the end of a table would be a recursive call that `is_decreasing` does not cover.
    has_table = any(binders for binders, _, _ in definition.recursive_calls) and any(
        isinstance(statement, ir.Tabulate) for statement in ir.walk_statements(procedure.body)
    )
    premises = [
        condition
        for condition, obligation in zip(closed_formula, obligations, strict=True)
        if has_table or obligation.origin.kind in _MODEL_CONDITIONS
    ]
    is_defined = t.and_(does_return, definition.is_decreasing(rank, stays_nonnegative=False), *premises)
    definition.equation = t.implies(is_defined, t.and_(*equations))
    definition.safety = _generalize_by_induction(
        definition, t.and_(*closed_formula, definition.is_decreasing(rank, stays_nonnegative=True)), rank
    )
    return definition


def _evaluate_ranks(generator: InductiveGenerator, procedure: ir.Procedure, state: State) -> list[Term]:
    is_pure = not any(
        isinstance(statement, (*_HEAP_STATEMENTS, ir.Call))
        for statement in ir.walk_statements(procedure.prologue)
    )
    if not is_pure or (final_state := generator.execute_merged(procedure.prologue, state)) is None:
        raise Unsupported(f"the ranking function of {procedure.name}, which may raise or is recursive")
    return [generator.evaluate(rank, final_state) for rank in procedure.ranking_functions]


def _generalize_by_induction(definition: Definition, is_step_safe: Term, rank: Term) -> Term:
    """By induction, a call is safe if its own step is, and so is every step with a smaller rank."""
    changing = {
        old for _, _, changes in definition.recursive_calls for old, new in changes.items() if new is not old
    }
    others = {
        parameter: create_fresh_variable(parameter.sort)
        for parameter in definition.parameters
        if parameter in changing
    }
    is_smaller = t.within(ZERO, substitute(rank, others), rank)
    return t.and_(
        is_step_safe, forall(list(others.values()), t.implies(is_smaller, substitute(is_step_safe, others)))
    )


def _select_rank(generator: InductiveGenerator, definition: Definition, ranks: Sequence[Term]) -> Term:
    """Prefer a ranking function that is valid for all arguments to one that must start >= 0."""
    if len(ranks) == 1:
        return ranks[0]
    for is_conditional in (False, True):
        for rank in ranks:
            is_valid = definition.is_decreasing(rank, stays_nonnegative=True)
            if generator.is_implied(
                t.implies(t.le(ZERO, rank) if is_conditional else TRUE, is_valid),
                State.create(PathCondition()),
            ):
                return rank
    raise Unsupported(
        f"recursion in {definition.procedure.name}, for which no ranking function was inferred; "
        "state one with decreases()"
    )
