"""Quantifier-free candidates: equations, bounds, congruences, and implications between them."""

import ast
import math
from collections.abc import Iterator, Sequence
from itertools import combinations, compress, islice, product

import numpy as np

from provenn_proofs.checker.inference import syntax
from provenn_proofs.checker.inference.equations import find_equations
from provenn_proofs.checker.inference.program import Program
from provenn_proofs.checker.inference.traces import FAILED, SKIPPED, State, is_true
from provenn_proofs.checker.logic.terms import BOOL, INT

type Columns = dict[str, list[int]]

MAX_DEGREE, MAX_QUANTITIES, MAX_MODULUS = 6, 12, 1000
MAX_GUARDS, MAX_CONSEQUENTS, MAX_TERNARY_BOUNDS = 24, 10, 40
MAX_MAGNITUDE = 2**58  # larger values are clipped, so that a weighted sum fits in 64 bits


def is_linear(source: str) -> bool:
    """Return whether `source` has no quantifier, definition, item or product of variables."""
    for node in ast.walk(syntax.parse_expression(source)):
        match node:
            case ast.Call(ast.Name("len" | "min" | "max" | "abs") as function, arguments) if (
                len(arguments) == 1
            ) == (function.id in ("len", "abs")):
                pass
            case ast.BinOp(_, ast.Mult() | ast.FloorDiv() | ast.Mod(), ast.Constant()) | ast.BinOp(
                ast.Constant(), ast.Mult(), _
            ):
                pass
            case ast.Call() | ast.Subscript() | ast.In() | ast.NotIn() | ast.comprehension():
                return False
            case ast.BinOp(_, operator, _) if not isinstance(operator, ast.Add | ast.Sub):
                return False
    return True


def _iter_bounds(program: Program, columns: Columns, *, is_relaxed: bool) -> Iterator[str]:
    """Yield the tightest bounds on quantities, sums and differences, where the constant is plausible."""
    arrays = _convert_columns(columns)
    constants = {0, *program.constants}
    limits = {sign * value + offset for value in constants for sign in (1, -1) for offset in (-1, 0, 1)}
    maxima = {(name, sign): int((sign * array).max()) for name, array in arrays.items() for sign in (1, -1)}
    for (name, sign), maximum in maxima.items():
        if program.trace.is_varying(name) and not (name.startswith("len(") and (sign, maximum) == (-1, 0)):
            bounds = (
                [maximum]
                if maximum in limits
                else [limit for limit in sorted(limits) if limit > maximum][:is_relaxed]
            )
            bounds += [0] * (maximum < 0 and is_relaxed)
            yield from (syntax.format_relation({name: sign}, "<=", bound) for bound in bounds)
    for first, second in combinations(arrays, 2):
        for signs in product((1, -1), repeat=2) if program.trace.is_varying(second) else ():
            values = signs[0] * arrays[first] + signs[1] * arrays[second]
            maximum, implied = int(values.max()), maxima[first, signs[0]] + maxima[second, signs[1]]
            if maximum in limits and maximum < implied:
                yield syntax.format_relation(dict(zip((first, second), signs, strict=True)), "<=", maximum)


def _convert_columns(columns: Columns) -> dict[str, np.ndarray]:
    return {
        name: np.array([max(-MAX_MAGNITUDE, min(value, MAX_MAGNITUDE)) for value in column], np.int64)
        for name, column in list(columns.items())[-MAX_QUANTITIES:]
    }


def _iter_congruences(program: Program) -> Iterator[str]:
    columns, moduli = program.distinct_columns, dict[str, int]()
    expressions = {name: columns[name] for name in program.counters}
    for first, second in combinations(list(columns)[-MAX_QUANTITIES:], 2):
        if second in program.counters:
            expressions[f"({second} - {first})"] = [
                b - a for a, b in zip(columns[first], columns[second], strict=True)
            ]
    for source, column in expressions.items():
        modulus = moduli[source] = math.gcd(*(value - column[0] for value in column))
        operands = source.strip("()").split(" - ")
        is_implied = len(operands) == 2 and moduli.get(operands[0]) == modulus
        if 1 < modulus <= MAX_MODULUS and not is_implied:
            yield f"{source} % {modulus} == {column[0] % modulus}"


def _iter_weakenings(condition: str) -> Iterator[str]:
    """Yield `condition`, its negation, and each ordering of its operands."""
    node = syntax.parse_expression(condition)
    assert isinstance(node, ast.Compare)
    yield from (condition, syntax.negate(condition))
    if not isinstance(node.ops[0], ast.In | ast.NotIn | ast.Is | ast.IsNot):
        operands = {"a": ast.unparse(node.left), "b": ast.unparse(node.comparators[0])}
        yield from (
            syntax.substitute(template, operands) for template in ("a <= b", "a >= b", "a < b", "a > b")
        )


def _iter_stepped_conditions(program: Program) -> Iterator[str]:
    """Yield the loop's test for the preceding iteration, such as `x - 3 < n` after `x += 3`."""
    if isinstance(node := program.loop.node, ast.While):
        steps = {
            update.target.id: ast.unparse(
                ast.BinOp(
                    update.target, ast.Sub() if isinstance(update.op, ast.Add) else ast.Add(), update.value
                )
            )
            for update in ast.walk(node)
            if isinstance(update, ast.AugAssign)
            and isinstance(update.target, ast.Name)
            and isinstance(update.op, ast.Add | ast.Sub)
        }
        yield from (syntax.substitute(test, steps) for test in program.list_tests(node.test))


def _list_predicates(program: Program) -> list[str]:
    conditions = [*program.conditions, *_iter_stepped_conditions(program)]
    predicates = [variant for condition in conditions for variant in _iter_weakenings(condition)]
    predicates += [variant for name in program.loop.list_names(BOOL) for variant in (name, f"not {name}")]
    return list(filter(program.trace.is_varying, dict.fromkeys(predicates)))


def _has_products(program: Program) -> bool:
    """Return whether the function or its contracts multiply or divide two variables."""
    roots = [*program.definition_body, *map(syntax.parse_expression, program.returned_goals)]
    nodes = (node for root in roots for node in ast.walk(root) if isinstance(node, ast.BinOp | ast.AugAssign))
    return any(
        isinstance(node.op, ast.Pow)
        or (
            isinstance(node.op, ast.Mult | ast.FloorDiv | ast.Mod)
            and not any(isinstance(part, ast.Constant | ast.List) for part in ast.iter_child_nodes(node))
        )
        for node in nodes
    )


def propose_equations(program: Program, max_degree: int = MAX_DEGREE) -> Iterator[str]:
    equations = find_equations(program.distinct_columns, max_degree)
    return filter(program.trace.holds, filter(program.trace.is_varying, equations))


def propose_conjuncts(program: Program) -> Iterator[str]:
    loop = program.loop
    yield from propose_equations(program, MAX_DEGREE if _has_products(program) else 1)
    for name in loop.list_sequences():
        if name in loop.entry_names and name not in loop.modified_names:  # the proof may not know that
            yield f"len({name}) == len({loop.entry_names[name]})"
    yield from _iter_congruences(program)
    yield from _iter_bounds(program, program.distinct_columns, is_relaxed=True)
    yield from filter(program.trace.holds, _list_predicates(program))


def propose_ternary_bounds(program: Program) -> Iterator[str]:
    """Yield tight inequalities with a coefficient from the program, or with three quantities."""
    arrays = _convert_columns(program.distinct_columns)
    factors = [constant for constant in program.constants if 1 < constant <= MAX_MODULUS][:4]
    weights: list[Sequence[int]] = [
        pair
        for factor in factors
        for sign in (1, -1)
        for pair in ((sign, -sign * factor), (sign * factor, -sign))
    ]
    weights += [signs for signs in product((1, -1), repeat=3) if abs(sum(signs)) == 1]

    def iter_bounds() -> Iterator[str]:
        for row in weights:
            for names in combinations(arrays, len(row)):
                terms = [weight * arrays[name] for weight, name in zip(row, names, strict=True)]
                values, maxima = sum(terms), [int(term.max()) for term in terms]
                assert isinstance(values, np.ndarray)
                maximum = int(values.max())
                is_implied = any(
                    int((values - term).max()) + limit == maximum
                    for term, limit in zip(terms, maxima, strict=True)
                )
                if (
                    program.trace.is_varying(names[-1])
                    and abs(maximum) <= max(map(abs, row))
                    and not is_implied
                ):
                    yield syntax.format_relation(dict(zip(names, row, strict=True)), "<=", maximum)

    return islice(iter_bounds(), MAX_TERNARY_BOUNDS)


def list_guards(program: Program) -> list[str]:
    """Return conditions that split the sampled states, each in a way of its own."""
    conditions = [
        *program.loop.list_names(BOOL),
        *filter(None, [program.first_iteration_test]),
        *filter(is_linear, program.conditions),
    ]
    for name, column in program.distinct_columns.items():
        if 1 < len(set(column)) <= 3 and len(column) > 6:
            conditions += [f"{name} == {value}" for value in sorted(set(column))]
    conditions += [
        f"{name} is None"
        for name in program.loop.types
        if any(state[name] is None for state in program.trace.states)
    ]
    conditions += [
        variant
        for condition in program.conditions
        if is_linear(condition)
        for variant in _iter_weakenings(condition)
    ]
    guards: dict[tuple[bool, ...], str] = {}
    for guard in (guard for condition in conditions for guard in (condition, syntax.negate(condition))):
        values = program.trace.evaluate(guard)
        if (
            not any(value is FAILED or value is SKIPPED for value in values)
            and len(set(mask := tuple(map(is_true, values)))) == 2
        ):
            guards.setdefault(mask, guard)
    return list(guards.values())[:MAX_GUARDS]


def _perturb_states(program: Program, states: Sequence[State]) -> Iterator[State]:
    """Yield unreachable neighbors of `states`. A fact that holds in those follows from its guard alone."""
    names = program.loop.list_names(INT)
    for state in states[:4]:
        for group, offset in product([names, *([name] for name in names)], (1, -1, 1000, -1000)):
            yield state | {name: state[name] + offset for name in group if type(state[name]) is int}


def propose_implications(program: Program) -> Iterator[str]:
    """Yield `not guard or fact`, for facts that hold under a guard and not in every state."""
    trace, predicates = program.trace, _list_predicates(program)
    predicates += [f"{name} % 2 == {parity}" for name in program.counters for parity in (0, 1)]
    max_degree, integer_names = 3 if _has_products(program) else 1, set(program.loop.list_names(INT))
    for guard in list_guards(program):
        is_guarded, mask = trace.compile_expression(guard), trace.evaluate(guard)
        states = list(compress(trace.states, mask))
        neighbors = [state for state in _perturb_states(program, states) if is_true(is_guarded(state))]
        columns = {name: list(compress(column, mask)) for name, column in program.distinct_columns.items()}
        equations = list(find_equations(columns, max_degree))
        consequents: dict[object, str] = {}
        for fact in dict.fromkeys(
            [*equations, *predicates, *_iter_bounds(program, columns, is_relaxed=False)]
        ):
            if (
                fact != guard
                and (trace.is_varying(fact) or trace.is_varying(guard))
                and trace.holds(fact, states)
                and not trace.holds(fact)
                and not (
                    integer_names.issuperset(syntax.list_free_names(fact)) and trace.holds(fact, neighbors)
                )
            ):
                signature = tuple(map(is_true, trace.evaluate(fact, [*trace.states, *neighbors])))
                consequents.setdefault(fact if fact in equations else signature, fact)
        for fact in islice(consequents.values(), MAX_CONSEQUENTS):
            yield syntax.join_disjuncts(syntax.negate(guard), fact)
