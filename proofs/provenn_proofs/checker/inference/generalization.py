"""Candidates from the specification: its conjuncts and its terms, for the part of the work that is done."""

import ast
import operator
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product

from provenn_proofs.checker.inference import relations, syntax
from provenn_proofs.checker.inference.equations import find_equations
from provenn_proofs.checker.inference.program import Program
from provenn_proofs.checker.inference.traces import FAILED, SKIPPED, State
from provenn_proofs.checker.logic.terms import BOOL, INT

MAX_VARIANTS, MAX_TERMS, MAX_PER_GOAL, MAX_ACCUMULATORS = 150, 600, 4, 16
PROBE_STATES, CONFIRMATION_STATES = 20, 150
_OPERATORS: dict[str, Callable[[int, int], int]] = {"+": operator.add, "*": operator.mul, "-": operator.sub}


def iter_variants(program: Program, source: str, positions: Sequence[str]) -> Iterator[str]:
    """Yield `source`, and `source` with one bound, integer or sequence restricted to one of `positions`."""
    yield source
    node, free_names = syntax.parse_expression(source), syntax.list_free_names(source)
    integers, bound_names = list[str](), syntax.find_bound_names(node)
    for part in ast.walk(node):
        match part:
            case ast.Call(ast.Name("range"), [*starts, stop_node]) if len(starts) < 2:
                start, stop = "".join(f"{ast.unparse(start)}, " for start in starts), ast.unparse(stop_node)
                is_dependent = not bound_names.isdisjoint(syntax.list_free_names(stop))
                for position in positions:
                    prefix_stop = f"min({stop}, {position})" if is_dependent else position
                    for bounds in (f"{start}{prefix_stop}", f"{position}, {stop}"):
                        yield syntax.substitute(source, {ast.unparse(part): f"range({bounds})"})
            case ast.Call(ast.Name("len")):
                integers.append(ast.unparse(part))
    integers += [
        name
        for name in free_names
        if name in program.loop.list_names(INT)
        or (name in program.parameters and name not in program.loop.types)
    ]
    for position in positions:
        yield from (syntax.substitute(source, {name: position}) for name in dict.fromkeys(integers))
        for name in program.loop.list_sequences():
            if name in free_names and (
                program.element_index in syntax.list_free_names(position)
                or program.is_position_in(position, name)
            ):
                yield from (
                    syntax.substitute(source, {name: f"{name}[{window}]"})
                    for window in (f":{position}", f"{position}:")
                )


def _measure_strength(program: Program, source: str) -> int:
    """Return a quantifier's instance count, or minus a comparison's slack, over the sampled states."""
    match syntax.parse_expression(source):
        case ast.Call(ast.Name("all"), [ast.GeneratorExp(_, clauses)]):
            measure = ast.unparse(ast.Call(ast.Name("sum"), [ast.GeneratorExp(ast.Constant(1), clauses)]))
        case ast.Compare(left, [_], [right]):
            measure = syntax.substitute("-abs(a - b)", {"a": ast.unparse(left), "b": ast.unparse(right)})
        case _:
            return 0
    values = program.trace.evaluate(measure, program.trace.states[:CONFIRMATION_STATES])
    return sum(value for value in values if type(value) is int)


def _is_trivial(program: Program, source: str) -> bool:
    """Return whether `source` compares a term with itself, or quantifies only over empty ranges."""
    match syntax.parse_expression(source):
        case ast.Call(ast.Name("all"), [ast.GeneratorExp()]):
            return not _measure_strength(program, source)
        case ast.Compare(left, [_], [right]):
            return ast.unparse(left) == ast.unparse(right)
    return False


def propose_goals(program: Program, is_thorough: bool) -> Iterator[str]:
    """Yield the strongest variants of the goals and the precondition that hold after each iteration."""
    trace, first_test = program.trace, program.first_iteration_test
    states = trace.states[:CONFIRMATION_STATES]
    later_states = [state for state in states if not first_test or not trace.holds(first_test, [state])]
    for goal in dict.fromkeys(
        [*program.instantiated_goals, *filter(trace.is_varying, program.preconditions)]
    ):
        if program.is_defined(goal) and (trace.is_varying(goal) or not trace.holds(goal, states)):
            variants = islice(dict.fromkeys(iter_variants(program, goal, program.positions)), MAX_VARIANTS)
            later_variants = [
                variant
                for variant in variants
                if trace.is_varying(variant)
                and trace.holds(variant, later_states or states)
                and not _is_trivial(program, variant)
            ]
            later_variants.sort(key=lambda variant: (variant != goal, -_measure_strength(program, variant)))
            invariant_variants = [variant for variant in later_variants if trace.holds(variant, states)]
            yield from invariant_variants[: MAX_PER_GOAL if is_thorough else 1]
            if (
                is_thorough
                and isinstance(node := program.loop.node, ast.While)
                and goal in program.returned_goals
            ):
                test = program.normalize(ast.unparse(node.test))
                yield from filter(trace.holds, [syntax.join_disjuncts(test, goal)])
            if first_test and goal in program.returned_goals and (is_thorough or not invariant_variants):
                delayed = (variant for variant in later_variants[:2] if variant not in invariant_variants)
                yield from (syntax.join_disjuncts(first_test, variant) for variant in delayed)


def list_goal_terms(program: Program) -> list[str]:
    """Return the calls and powers in the goals. They may have free variables that a goal binds."""
    terms = []
    for node in (node for goal in program.returned_goals for node in ast.walk(syntax.parse_expression(goal))):
        match node:
            case ast.Call(ast.Name("len" | "range" | "sorted" | "zip" | "enumerate" | "list" | "reversed")):
                pass
            case (
                ast.Call()
                | ast.BinOp(_, ast.Pow() | ast.LShift(), ast.Name() | ast.BinOp() | ast.Call())
                | ast.Compare(_, [ast.In() | ast.NotIn()])
            ):
                terms.append(ast.unparse(node))
    return list(dict.fromkeys(terms))


def iter_instances(program: Program, term: str) -> Iterator[str]:
    """Yield `term` with each integer variable for the names that are bound outside it."""
    bound_names = frozenset[str]().union(
        *(syntax.find_bound_names(syntax.parse_expression(goal)) for goal in program.returned_goals)
    )
    names = [name for name in syntax.list_free_names(term) if name in bound_names]
    for choice in islice(product(program.integer_variables, repeat=len(names)), MAX_VARIANTS):
        if len(set(choice)) == len(choice):
            yield syntax.substitute(term, dict(zip(names, choice, strict=True)))


def iter_argument_variants(program: Program, term: str, integers: Sequence[str]) -> Iterator[str]:
    """Yield a call or a power with each combination of `integers` for its integer operands."""
    match node := syntax.parse_expression(term):
        case ast.Call(function, operands, []):
            template = f"{ast.unparse(function)}({', '.join(['{}'] * len(operands))})"
        case ast.BinOp(left, ast.Pow(), right):
            template, operands = "({}) ** ({})", [left, right]
        case _:
            return
    sources = [ast.unparse(operand) for operand in operands]
    probes = program.trace.states[:1]
    options = [
        list(dict.fromkeys([source, *integers]))
        if type(program.trace.evaluate(source, probes)[0]) is int or not program.is_defined(source)
        else [source]
        for source in sources
    ]
    if not syntax.find_bound_names(node) and "{" not in term:
        yield from (
            syntax.substitute(template.format(*choice), {})
            for choice in islice(product(*options), MAX_VARIANTS)
        )


def _iter_equations(program: Program, term: str, goal: str, states: Sequence[State]) -> Iterator[str]:
    """Yield equations between `term` and the variables that hold in `states`. `goal` is its final form."""
    trace, loop = program.trace, program.loop
    evaluate, points = trace.compile_expression(term), []
    for state in states:
        if (value := evaluate(state)) is FAILED:
            return
        if value is not SKIPPED:
            points.append((state, value))
    if len(points) < min(len(states), 6) or len({repr(value) for _, value in points}) < 2:
        return
    states, values = [state for state, _ in points], [value for _, value in points]
    if type(values[0]) is not int:
        flags = [name for name in loop.modified_names if name not in loop.list_names(INT)]
        yield from (f"{name} == ({term})" for name in flags)
        yield from (f"{name} != ({term})" for name in flags if name in loop.list_names(BOOL))
        yield from (
            f"({name} == {loop.entry_names[name]}) {symbol} ({term})"
            for name in loop.list_names(INT)
            if name in loop.entry_names and type(values[0]) is bool
            for symbol in ("==", "!=")
        )
        return
    if not all(type(value) is int for value in values):
        return
    goal_values = trace.evaluate(goal, states)
    has_goal = (
        goal != term and all(type(value) is int for value in goal_values) and not trace.is_varying(goal)
    )
    names = [name for name in program.counters if name in loop.entry_names]
    if has_goal:
        yield f"({term}) == ({goal})"
        yield from (f"{name} {symbol} ({term}) == ({goal})" for name in names for symbol in _OPERATORS)
    yield from (f"{name} == ({term})" for name in names)
    columns = {name: trace.evaluate(name, states) for name in program.distinct_columns}
    if len(states) > len(columns) + 4:
        columns |= {f"({goal})": goal_values} if has_goal else {}
        equations = find_equations(columns | {"_term": values})
        yield from (
            syntax.substitute(equation, {"_term": term})
            for equation in equations
            if "_term" in syntax.list_free_names(equation)
            and any(name in syntax.list_free_names(equation) for name in names)
        )


def propose_accumulators(program: Program, is_thorough: bool) -> Iterator[str]:
    """Yield equations such as `total == sum(items[:i])` and `product * f(n) == f(n_entry)`."""
    trace, positions = program.trace, program.positions

    pairs: dict[str, str] = {}
    for goal_term in list_goal_terms(program):
        for goal in iter_instances(program, goal_term):
            if program.is_defined(goal):
                final_form = syntax.substitute(
                    goal,
                    {
                        name: program.loop.entry_names[name]
                        for name in program.parameters
                        if name in program.loop.modified_names and name in program.loop.entry_names
                    },
                )
                for term in (
                    *iter_variants(program, goal, positions),
                    *iter_argument_variants(program, goal, positions),
                ):
                    if trace.is_varying(term) and not relations.is_linear(term):
                        pairs.setdefault(term, final_form)

    def iter_confirmed() -> Iterator[str]:
        """Unless `is_thorough`, each goal and each set of variables outside the term get one equation."""
        covered = set[tuple[str, frozenset[str]]]()
        for term, goal in islice(pairs.items(), MAX_TERMS):
            for equation in _iter_equations(program, term, goal, trace.states[:PROBE_STATES]):
                outer_names = syntax.list_free_names(syntax.substitute(equation, {term: "0"}))
                key = goal, frozenset(outer_names).intersection(program.loop.modified_names)
                if (is_thorough or key not in covered) and trace.holds(
                    equation, trace.states[:CONFIRMATION_STATES]
                ):
                    covered.add(key)
                    yield syntax.substitute(equation, {})
                    break

    return islice(iter_confirmed(), MAX_ACCUMULATORS)
