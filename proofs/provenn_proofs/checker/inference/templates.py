"""Candidate invariants and ranking functions, from templates.

The invariants are linear relations among a loop's integers, facts about its references, and the function's
postcondition restricted to the prefix that the loop has passed.
"""

import ast
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import combinations, permutations
from types import FunctionType
from typing import TYPE_CHECKING

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import (
    annotations,
    arithmetic,
    arrays,
    calls,
    comparison,
    comprehensions,
    contracts,
    expressions,
    sequences,
    values,
)
from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.frontend.context import Checking, Context, Diverged, format_source, list_names
from provenn_proofs.checker.frontend.values import (
    ArrayView,
    ListReference,
    Scalar,
    Sequence,
    Value,
    wrap_term,
)
from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.ir.effects import ModifiesSet
from provenn_proofs.checker.ir.expressions import LIST_LENGTH, Field, Type, choose, select
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import INT, ONE, ZERO, Term
from provenn_proofs.checker.source import list_parameters, unwrap

if TYPE_CHECKING:
    from provenn_proofs.checker.frontend.loops import LoopHead

type Quantities = dict[str, Term]
type Comparison = tuple[str, ast.cmpop, str]

ITERATION = "the iteration"
MAX_RELATED_QUANTITIES = 24


def _try_lowering[T](context: Context, lower: Callable[[], T]) -> T | None:
    """Emit what `lower` emits as an annotation, unless it is unsupported or may raise."""
    mode, scope = context.derive_mode(Checking.TOTAL, is_annotation=True), context.scope.create_child()
    try:
        with context.override(statements=[], mode=mode, scope=scope, node=context.node):
            result, body = lower(), context.statements
    except Unsupported, Diverged:
        return None
    if any(
        isinstance(statement, ir.RaiseUnless | ir.Loop | ir.Store) for statement in ir.walk_statements(body)
    ):
        return None
    context.statements += body
    return result


def _is_simple(node: ast.expr) -> bool:
    """Return whether `node` calls nothing but `len`."""
    return not any(
        isinstance(part, ast.NamedExpr) or (isinstance(part, ast.Call) and format_source(part.func) != "len")
        for part in ast.walk(node)
    )


def _list_comparisons(test: ast.expr) -> Iterator[tuple[ast.expr, ast.cmpop, ast.expr]]:
    if isinstance(test, ast.BoolOp):
        for part in test.values:
            yield from _list_comparisons(part)
    elif isinstance(test, ast.Compare) and _is_simple(test):
        yield from zip([test.left, *test.comparators], test.ops, test.comparators, strict=False)


def _get_comparisons(head: LoopHead) -> list[Comparison]:
    tests = _list_comparisons(head.node.test) if isinstance(head.node, ast.While) else ()
    return [(format_source(left), operator, format_source(right)) for left, operator, right in tests]


def _measure_variables(context: Context, variables: Mapping[str, Value]) -> Quantities:
    quantities = {}
    for name, value in variables.items():
        if isinstance(value, Scalar) and value.sort is INT:
            quantities[name] = value.term
        elif isinstance(value, Sequence | ListReference | ArrayView):
            quantities[f"len({name})"] = sequences.get_length(context, value)
    return quantities


def _measure_loop(context: Context, head: LoopHead) -> Quantities:
    """Return the integers that a loop's invariants may relate, with their present values."""
    quantities = {"0": ZERO} | _measure_variables(context, context.scope.variables)
    if head.cursor is not None:
        quantities[ITERATION] = head.cursor.get_distance(head.cursor.start, head.counter)
        quantities["the counter"] = head.counter
    for left, _, right in _list_comparisons(head.node.test) if isinstance(head.node, ast.While) else ():
        for side in (side for side in (left, right) if format_source(side) not in quantities):
            value = _try_lowering(context, partial(expressions.evaluate_expression, context, side))
            if isinstance(value, Scalar) and value.sort is INT and not isinstance(side, ast.Subscript):
                quantities[format_source(side)] = value.term
    return quantities


def _combine_ranks(quantities: Quantities) -> dict[str, list[Term]]:
    """Return each quantity, each difference, and their sum.

    Ranks before and after an iteration are paired by name, so a name must determine its formula.
    """
    ranks = {name: [term] for name, term in quantities.items()}
    ranks |= {
        f"({first}) - ({second})": [t.sub(quantities[first], quantities[second])]
        for first, second in permutations(quantities, 2)
    }
    total = t.combine_linear(INT, ((term, 1) for term in quantities.values()))
    return ranks | {f"the sum of {sorted(quantities)}": [total]}


def _compute_gap(comparison: Comparison, quantities: Quantities) -> Term | None:
    """Return the number of unit steps after which the comparison becomes false."""
    left, operator, right = comparison
    if left not in quantities or right not in quantities:
        return None
    gap = t.sub(quantities[right], quantities[left])
    gap = t.neg(gap) if isinstance(operator, ast.Gt | ast.GtE) else gap
    return t.add(gap, ONE) if isinstance(operator, ast.LtE | ast.GtE) else gap


def propose_loop_ranks(context: Context, head: LoopHead) -> dict[str, list[Term]]:
    quantities, comparisons = _measure_loop(context, head), _get_comparisons(head)
    tested_names = {name for left, _, right in comparisons for name in (left, right)}
    relevant_quantities = {
        name: term
        for name, term in quantities.items()
        if name in tested_names
        or name in head.phis
        or isinstance(head.variables.get(name[4:-1]), ListReference)
        or name[4:-1] in head.phis
    }
    gaps = {
        index: gap
        for index, comparison in enumerate(comparisons)
        if (gap := _compute_gap(comparison, quantities)) is not None
    }
    total = t.combine_linear(INT, ((gap, 1) for gap in gaps.values()))
    ranks = {f"the gaps of comparisons {list(gaps)}": [total], **_combine_ranks(relevant_quantities)}
    return context.unit.proposals.extend_ranks(context, head, ranks) if context.unit.proposals else ranks


def propose_function_ranks(context: Context, definition: ast.AST) -> dict[str, list[Term]]:
    """A base case such as `n == 1` suggests the rank `n - 1`."""
    quantities = _measure_variables(context, context.scope.variables)
    ranks = _combine_ranks(quantities)
    integers = {name: term for name, term in quantities.items() if name.isidentifier()}
    for node in ast.walk(definition):
        match node:
            case ast.Compare(left, [_], [ast.Constant(int(constant))]) if format_source(left) in quantities:
                ranks[f"{format_source(left)} - {constant}"] = [
                    t.sub(quantities[format_source(left)], t.constant(int(constant)))
                ]
    return ranks | (_combine_ranks(integers) if integers else {})


def _copy_term(context: Context, term: Term) -> Term:
    """Return a variable that keeps the present value of `term`."""
    if term.is_constant:
        return term
    context.emit(ir.Assign([target := context.declare("entry", Type(term.sort))], [term]))
    return target


def _propose_relations(
    head: LoopHead, entry: Quantities, now: Quantities, changing: list[str], has_invariants: bool
) -> dict[str, Term]:
    relations = dict[str, Term]()
    change = {name: t.sub(now[name], entry[name]) for name in changing}
    carried_names = [name for name in changing if name not in (ITERATION, "the counter")]
    for name in carried_names:
        relations[f"{name} never decreases"] = t.le(ZERO, change[name])
        relations[f"{name} never increases"] = t.le(change[name], ZERO)
        for other in changing:
            if other not in (name, "the counter") and (other == ITERATION or not has_invariants):
                for sign, symbol in ((change[name], "+"), (t.neg(change[name]), "-")):
                    relations[f"{symbol}{name} changes by at most {other}"] = t.le(sign, change[other])
                    relations[f"{symbol}{name} changes by at least {other}"] = t.le(change[other], sign)
    tested_pairs = [
        (left, right) for left, _, right in _get_comparisons(head) if left in now and right in now
    ]
    others = list(now)[:MAX_RELATED_QUANTITIES] if not has_invariants else []
    pairs = [*tested_pairs, *((name, other) for name in carried_names for other in others if name != other)]
    for left, right in (pair for both in pairs for pair in (both, both[::-1])):
        for slack in (-1, 0, 1):
            relations[f"{left} <= {right} + {slack}"] = t.le(now[left], t.add(now[right], t.constant(slack)))
        if (left, right) in tested_pairs or (right, left) in tested_pairs:
            is_unchanged = t.and_(t.eq(now[left], entry[left]), t.eq(now[right], entry[right]))
            relations[f"{left} <= {right} after the first iteration"] = t.or_(
                t.le(now[left], now[right]), is_unchanged
            )
    for first, second in combinations(carried_names, 2) if not has_invariants else ():
        for total in (name for name in changing if name not in (first, second, "the counter")):
            relations[f"{total} changes as {first} + {second}"] = t.eq(
                change[total], t.add(change[first], change[second])
            )
    return relations


def _propose_for_phis(context: Context, head: LoopHead) -> dict[str, Term]:
    """Return facts about the types and the identities of the loop's variables."""
    candidates = {}
    lists = {name: value for name, value in head.variables.items() if isinstance(value, ListReference)}
    for name, (value_type, phis) in head.phis.items():
        if isinstance(value_type, ty.UnionType):
            flags = phis[: len(value_type.options) - 1]
            has_entry_type = t.and_(*(t.eq(flag, _copy_term(context, flag)) for flag in flags))
            candidates[f"{name} keeps its type"] = has_entry_type
            integers = [phi for phi in phis if phi.sort is INT and not phi.data.type.arity]
            is_unchanged = t.and_(*(t.eq(phi, _copy_term(context, phi)) for phi in integers))
            candidates[f"{name} is unchanged while it keeps its type"] = t.implies(
                has_entry_type, is_unchanged
            )
            if head.cursor is not None:
                is_first = t.eq(head.counter, head.cursor.start)
                candidates[f"{name} has its first type at first"] = t.implies(is_first, has_entry_type)
                candidates[f"{name} has its first type only at first"] = t.implies(has_entry_type, is_first)
        for phi in (phi for phi in phis if phi.data.type.is_reference and not phi.data.type.arity):
            candidates[f"{name} is a local object"] = t.lt(ZERO, phi)
            candidates |= {
                f"{name} is not {other}": t.not_(t.eq(phi, other_list.reference))
                for other, other_list in lists.items()
                if other != name
            }
    return candidates


def propose_invariants(context: Context, head: LoopHead, loop: ir.Loop, modifies_set: ModifiesSet) -> None:
    """Add candidates to `loop`. The statements that record its entry state go before it."""
    entry = {name: _copy_term(context, term) for name, term in _measure_loop(context, head).items()}
    proposals, has_invariants = context.unit.proposals, bool(head.heading.invariants)
    has_invariants |= bool(proposals and proposals.replaces_templates(head))
    candidates = _propose_for_phis(context, head)
    resized_references = [reference for field, reference in modifies_set.locations if field == LIST_LENGTH]
    may_resize = bool(resized_references) or LIST_LENGTH in modifies_set.fields
    with context.override(statements=loop.invariants):
        now = {name: term for name, term in _measure_loop(context, head).items() if name in entry}
        phis = {head.counter, *(phi for _, variables in head.phis.values() for phi in variables)}
        changing = [
            name
            for name, term in now.items()
            if term.variables & phis
            or name[4:-1] in head.phis
            or (may_resize and isinstance(head.variables.get(name[4:-1]), ListReference))
        ]
        candidates |= _propose_relations(head, entry, now, changing, has_invariants)
        origin = context.create_origin(ir.ObligationKind.INVARIANT, "an inferred invariant holds")
        descriptions = {
            condition: description
            for description, condition in candidates.items()
            if not condition.is_constant
        }
        loop.invariants += [
            ir.Candidate(description, [ir.Invariant(condition, origin)])
            for condition, description in descriptions.items()
        ]
    with context.override(statements=[]):
        if (
            head.cursor
            and not head.cursor.is_fixed
            and (stop := _try_lowering(context, head.cursor.get_stop))
        ):
            is_within = ir.Invariant(t.le(head.counter, stop), origin)
            context.emit(ir.Candidate("the counter is within the list", [is_within]))
            loop.invariants[:0] = context.statements  # first, so that it simplifies the stated invariants
    _propose_heap_facts(context, head, loop, modifies_set)
    if proposals:
        proposals.add_candidates(context, head, loop, modifies_set.has_heap_writes)
    is_in_target = (
        context.scope.function is context.unit.target.function
        and context.mode.is_code
        and context.scope.parent is None
    )
    if is_in_target and not has_invariants and context.unit.target.contracts.ensures:
        _PrefixProposer(context, head, loop, entry, now).propose()


def _add_quantified(
    context: Context, loop: ir.Loop, description: str, lower: Callable[[Callable[[Term], None]], None]
) -> None:
    mode, scope = context.derive_mode(Checking.TOTAL, is_annotation=True), context.scope.create_child()
    try:
        with context.override(statements=[], mode=mode, scope=scope, node=context.node):
            annotations.lower_invariant(context, lower, "an inferred invariant holds")
            body = context.statements
    except Unsupported:
        return
    if not any(
        isinstance(statement, ir.Loop | ir.Store | ir.Assert) for statement in ir.walk_statements(body)
    ):
        loop.invariants.append(ir.Candidate(description, body, is_quantified=True))


def _propose_heap_facts(context: Context, head: LoopHead, loop: ir.Loop, modifies_set: ModifiesSet) -> None:
    """Propose that a list is unchanged although its field is written, and that an array is being filled."""
    written_fields = {*modifies_set.fields, *(field for field, _ in modifies_set.locations)}
    for name, value in head.variables.items():
        if isinstance(value, ListReference):
            for field in ty.get_list_fields(value.type.element):
                if field in modifies_set.fields and field.type.arity == 1:
                    old = context.load(field, value.reference)

                    def is_unchanged(
                        index: Term,
                        field: Field = field,
                        old: Term = old,
                        reference: Term = value.reference,
                    ) -> Term:
                        return t.eq(context.load(field, reference, index), select(old, index))

                    _add_for_all(
                        context,
                        loop,
                        f"{name} is unchanged",
                        partial(sequences.get_length, context, value),
                        is_unchanged,
                    )
        elif (
            isinstance(value, ArrayView)
            and value.type.may_be_uninitialized
            and ty.get_initialization_field(value.type) in written_fields
        ):
            _propose_initialization(context, head, loop, name, value)


def _add_for_all(
    context: Context,
    loop: ir.Loop,
    description: str,
    get_stop: Callable[[], Term],
    holds_at: Callable[[Term], Term],
) -> None:
    _add_quantified(
        context,
        loop,
        description,
        lambda emit: emit(comprehensions.quantify_range(context, ZERO, get_stop(), holds_at)),
    )


def _propose_initialization(
    context: Context, head: LoopHead, loop: ir.Loop, name: str, view: ArrayView
) -> None:
    integers = {
        other: value.term
        for other, value in head.variables.items()
        if isinstance(value, Scalar) and value.sort is INT
    }
    stops = {other: term for other, term in integers.items() if other in head.phis} | (
        {"the counter": head.counter} if head.cursor else {}
    )
    rows = {"": view} | {
        f"[{other}]": arrays.fix_axis(view, 0, term)
        for other, term in integers.items()
        if view.type.rank == 2
    }
    prefixes = [
        (row_name, row, stop_name, stop)
        for row_name, row in rows.items()
        for stop_name, stop in stops.items()
    ]
    prefixes += [
        ("", view, other, term)
        for other, term in {**integers, "its length": view.shape[0]}.items()
        if other not in stops
    ]
    for row_name, row, stop_name, stop in prefixes:

        def is_initialized(index: Term, row: ArrayView = row) -> Term:
            return arrays.is_initialized(context, arrays.fix_axis(row, 0, index))

        _add_for_all(
            context,
            loop,
            f"{name}{row_name} is initialized up to {stop_name}",
            partial(_copy_term, context, stop),
            is_initialized,
        )


class _PrefixProposer:
    """Proposes each conjunct of the postcondition for the arguments without the items still to come."""

    def __init__(
        self, context: Context, head: LoopHead, loop: ir.Loop, entry: Quantities, now: Quantities
    ) -> None:
        self._context, self._head, self._loop, self._now = context, head, loop, now
        scalars = [
            value.term
            for name, value in head.variables.items()
            if name in head.phis and isinstance(value, Scalar)
        ]
        self._is_unchanged = t.and_(*(t.eq(term, _copy_term(context, term)) for term in scalars))
        self._is_first = t.eq(head.counter, head.cursor.start) if head.cursor else self._is_unchanged
        self._header_names = self._find_header_names()

    def _find_header_names(self) -> set[str]:
        """Return the names in the loop's header, and those from which an assignment derives them."""
        node = self._head.node
        names = set(list_names(node.test if isinstance(node, ast.While) else node.iter))
        for statement in reversed(list(ast.walk(calls.get_definition(self._context.scope.function)))):
            if (
                isinstance(statement, ast.Assign)
                and statement.lineno < getattr(node, "lineno", 0)
                and any(names.intersection(list_names(target)) for target in statement.targets)
            ):
                names.update(list_names(statement.value))
        return names

    def propose(self) -> None:
        context, unit = self._context, self._context.unit
        sequence_names = {
            name
            for name, value in unit.arguments.items()
            if isinstance(value, Sequence | ListReference | ArrayView)
        }
        shortened_sets = dict.fromkeys(map(frozenset, (sequence_names & self._header_names, sequence_names)))
        integer_names = [
            name for name, value in unit.arguments.items() if isinstance(value, Scalar) and value.sort is INT
        ]
        variants: list[tuple[frozenset[str], bool]] = [(frozenset(), False)]
        for names in shortened_sets:
            variants += [(names, False), (names, True), (names | {"result"}, False)] if names else []
        variants += [
            (frozenset({name}) | (sequence_names & self._header_names), False)
            for name in integer_names
            if name in self._header_names
        ]
        for result in self._list_results():
            for clause in unit.target.contracts.ensures:
                function = unwrap(clause)[0]
                definition = calls.get_definition(function)
                body, parameters = definition.body, list_parameters(definition)
                is_split = isinstance(body, ast.BoolOp) and isinstance(body.op, ast.And)
                for part in body.values if is_split and isinstance(body, ast.BoolOp) else [None]:
                    used_names = set(list_names(part)) if part else set(parameters)
                    used_names |= sequence_names if "OLD" in used_names else set()
                    if "result" in used_names or result is self._list_results()[0]:
                        for names, is_delayed in dict.fromkeys(
                            (names & used_names, is_delayed) for names, is_delayed in variants
                        ):
                            description = (
                                f"`{format_source(part or definition)}` for a prefix of {sorted(names)}"
                            )
                            _add_quantified(
                                context,
                                self._loop,
                                description,
                                partial(self._lower_candidate, function, part, result, names, is_delayed),
                            )

    def _list_results(self) -> list[ast.expr | None]:
        """Return what the function might return if the loop stopped here."""
        if not hasattr(self, "_results"):
            definition = calls.get_definition(self._context.scope.function)
            last = definition.body[-1] if isinstance(definition, ast.FunctionDef) else None
            self._results: list[ast.expr | None] = [None]
            if isinstance(last, ast.Return) and last.value is not None:
                others = [
                    ast.Name(name, ast.Load())
                    for name in self._head.phis
                    if isinstance(last.value, ast.Name) and name != last.value.id
                ]
                names = [name for name in list_names(last.value) if name in self._context.scope.local_names]
                is_readable = all(
                    isinstance(
                        self._head.variables.get(name),
                        (Scalar, values.Union, values.Static, *sequences.CONTAINERS),
                    )
                    for name in names
                )
                self._results = [*[last.value] * (is_readable and _is_simple(last.value)), *others] or [None]
        return self._results

    def _get_remaining_count(self) -> Term:
        head = self._head
        if head.cursor is not None:
            gap: Term | None = head.cursor.get_distance(head.counter, head.cursor.get_stop())
        else:
            gap = next((_compute_gap(comparison, self._now) for comparison in _get_comparisons(head)), None)
        if gap is None:
            raise Unsupported("a loop without a counter")
        return arithmetic.get_term(self._context.bind(wrap_term(choose(t.le(ZERO, gap), gap, ZERO))))

    def _take_prefix(self, value: Value, remaining_count: Term) -> Value:
        if isinstance(value, Scalar) and value.sort is INT:
            return wrap_term(t.sub(value.term, remaining_count))
        if not isinstance(value, Sequence | ListReference | ArrayView):
            raise Unsupported("a prefix of a value that is not a sequence")
        sequence = sequences.read_sequence(self._context, value)
        extent = t.sub(sequence.length, remaining_count)
        return sequences.create_window(
            sequence, ZERO, sequences.clamp_length(self._context, extent), extent=extent
        )

    def _lower_candidate(
        self,
        clause: FunctionType,
        part: ast.expr | None,
        result: ast.expr | None,
        names: frozenset[str],
        is_delayed: bool,
        emit: Callable[[Term], None],
    ) -> None:
        context, unit = self._context, self._context.unit
        available = {
            **unit.arguments,
            "result": expressions.evaluate_expression(context, result) if result else values.NONE,
            "OLD": unit.snapshots or values.NONE,
        }
        remaining_count = self._get_remaining_count() if names else ZERO
        available |= {name: self._take_prefix(available[name], remaining_count) for name in sorted(names)}
        if isinstance(snapshots := available["OLD"], values.Snapshots) and names:
            available["OLD"] = values.Snapshots(
                {
                    name: self._take_prefix(value, remaining_count) if name in names else value
                    for name, value in snapshots.values.items()
                }
            )
        definition = calls.get_definition(clause)
        arguments = calls.bind_arguments(
            context,
            clause,
            [],
            {name: available[name] for name in list_parameters(definition) if name in available},
        )

        def lower_condition() -> Value:
            with calls.enter_function(context, clause, arguments):
                if part is None:
                    emit(comparison.convert_to_bool(context, calls.lower_function_body(context, definition)))
                else:
                    contracts.lower_conjuncts(context, part, emit)
            return values.NONE

        def lower_unchanged() -> Value:
            emit(self._is_unchanged)
            return values.NONE

        if is_delayed:  # for a condition that fails on an empty prefix
            context.branch(self._is_first, lower_unchanged, lower_condition)
        else:
            lower_condition()
