"""Quantified candidates: a predicate of an index holds on a range whose bounds are the loop's quantities."""

import ast
from collections.abc import Iterator, Sequence
from itertools import islice, product

from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.inference import generalization, syntax
from provenn_proofs.checker.inference.program import Program
from provenn_proofs.checker.inference.traces import SKIPPED, State, is_true
from provenn_proofs.checker.logic.terms import BOOL, INT

MAX_PREDICATES, MAX_CANDIDATES, MAX_RANGES, MAX_STATES, MAX_INDEX = 900, 30, 3, 200, 48


def _iter_clause_predicates(program: Program, source: str) -> Iterator[str]:
    """Yield the body of each quantifier in `source`, with its variable as the element index."""
    index = program.element_index
    for node in ast.walk(syntax.parse_expression(source)):
        match node:
            case ast.Call(
                ast.Name("all" | "any" as function),
                [ast.GeneratorExp(body, clauses) | ast.ListComp(body, clauses)],
            ):
                for position, clause in enumerate(clauses):
                    rest = (
                        ast.Call(ast.Name(function), [ast.GeneratorExp(body, clauses[position + 1 :])])
                        if clauses[position + 1 :]
                        else body
                    )
                    predicate = ast.unparse(rest) if function == "all" else syntax.negate(ast.unparse(rest))
                    if clause.ifs:
                        predicate = syntax.join_disjuncts(
                            *(syntax.negate(ast.unparse(test)) for test in clause.ifs), predicate
                        )
                    predicate = syntax.substitute(predicate, _bind_target(clause.target, clause.iter, index))
                    for instance in generalization.iter_instances(program, predicate):
                        yield instance
                        yield from _iter_row_variants(program, instance)
            case ast.Compare(item, [ast.In() | ast.NotIn()], [ast.Name(name)]):
                yield f"{name}[{index}] != ({ast.unparse(item)})"


def _iter_row_variants(program: Program, predicate: str) -> Iterator[str]:
    """Yield `predicate` with a local list for a row or a list that the loop may be building."""
    index, names = program.element_index, program.loop.list_sequences()
    containers = [
        ast.unparse(node.value)
        for node in ast.walk(syntax.parse_expression(predicate))
        if isinstance(node, ast.Subscript) and ast.unparse(node.slice) == index
    ]
    for container, name in product(dict.fromkeys(containers), names):
        is_input = container.partition("[")[0] in program.parameters
        if name in program.loop.modified_names and name != container and not is_input:
            yield syntax.substitute(predicate, {container: name})


def _bind_target(target: ast.expr, source: ast.expr, index: str) -> dict[str, str]:
    """Return the value of each name in `target` at the element `index` of `source`."""
    match target, source:
        case ast.Name(name), ast.Call(ast.Name("range")):
            return {name: index}
        case ast.Name(name), ast.Subscript(container, ast.Slice(step=None)):
            return {name: f"{ast.unparse(container)}[{index}]"}
        case ast.Name(name), _:
            return {name: f"({ast.unparse(source)})[{index}]"}
        case ast.Tuple([ast.Name(name), item]), ast.Call(ast.Name("enumerate"), [container]):
            return {name: index} | _bind_target(item, container, index)
        case ast.Tuple(items), ast.Call(ast.Name("zip"), containers):
            return {
                name: value
                for item, container in zip(items, containers, strict=False)
                for name, value in _bind_target(item, container, index).items()
            }
    return {}


def _iter_body_predicates(program: Program) -> Iterator[str]:
    """Yield the tests and the stores of the loop's body, with a counter as the element index."""
    node, index = program.loop.node, program.element_index
    sources = [variant for test in program.list_tests(node) for variant in (test, syntax.negate(test))]
    for part in ast.walk(node):
        match part:
            case ast.Assign([ast.Subscript() as target], value):
                sources.append(f"{ast.unparse(target)} == ({program.normalize(ast.unparse(value))})")
            case ast.Call(ast.Attribute(ast.Name(name), "append"), [value]):
                sources.append(f"{name}[{index}] == ({program.normalize(ast.unparse(value))})")
    bindings = [{name: index} for name in program.counters if name.isidentifier()]
    if isinstance(node, ast.For):
        bindings.insert(0, _bind_target(node.target, node.iter, index))
    yield from (syntax.substitute(source, binding) for source in sources for binding in bindings)


def _iter_frame_predicates(program: Program) -> Iterator[str]:
    """Yield that an item is unchanged, and that a row is not a list which the loop modifies."""
    loop, index = program.loop, program.element_index
    modified_names = [name for name in loop.list_sequences() if name in loop.modified_names]
    yield from (f"{name}[{index}] == {loop.entry_names[name]}[{index}]" for name in modified_names)
    for name, other in product(loop.list_sequences(), modified_names):
        is_local = name not in loop.entry_names.values() and name not in program.parameters
        if is_local and isinstance(loop.get_element_type(name), ty.ListType):
            yield f"{name}[{index}] is not {other}"


def _iter_order_predicates(program: Program) -> Iterator[str]:
    """Yield comparisons of an item with a variable, a constant, or the item at a variable index."""
    loop, index = program.loop, program.element_index
    indices = {
        ast.unparse(node.slice) for node in ast.walk(program.definition) if isinstance(node, ast.Subscript)
    }
    excluded_names = {*loop.entry_names.values(), loop.index_name}
    for name in loop.list_sequences():
        if name not in excluded_names and isinstance(element := loop.get_element_type(name), ty.ScalarType):
            scalars = [
                other for other in loop.list_names(element.sort) if other not in excluded_names | indices
            ]
            scalars += [
                f"{name}[{other}]" for other in loop.list_names(INT) if other in indices - excluded_names
            ]
            for scalar in [*scalars, "False" if element.sort is BOOL else "0"]:
                if name in loop.modified_names or program.trace.is_varying(scalar):
                    yield from (f"{name}[{index}] {symbol} {scalar}" for symbol in ("<=", ">=", "<", ">"))


def _iter_table_predicates(program: Program) -> Iterator[str]:
    """Yield `table[k] == term`, for the calls of the specification, as in dynamic programming."""
    loop, index = program.loop, program.element_index
    tables = [
        name
        for name in loop.list_sequences()
        if name in loop.modified_names and isinstance(loop.get_element_type(name), ty.ScalarType)
    ]
    shifted = [syntax.add_offset(index, offset) for offset in (0, 1)]
    integers = [
        name
        for name in loop.list_names(INT)
        if name not in loop.entry_names.values() and name not in program.parameters
    ]
    arguments = [*shifted, *(syntax.add_offset(name, offset) for offset in (0, 1, -1) for name in integers)]
    for term in generalization.list_goal_terms(program) if tables else ():
        variants = [
            *generalization.iter_argument_variants(program, term, arguments),
            *generalization.iter_variants(program, term, shifted),
        ]
        yield from (
            f"{name}[{index}] == ({variant})"
            for variant in dict.fromkeys(variants)
            if index in syntax.list_free_names(variant)
            for name in tables
        )


def _list_bounds(program: Program, states: Sequence[State]) -> dict[str, list[int]]:
    columns: dict[tuple[int, ...], str] = {}
    quantities = [
        *program.counters,
        *program.index_expressions,
        *(
            name
            for name in program.columns
            if set(syntax.list_free_names(name)).isdisjoint(program.loop.entry_names.values())
        ),
    ]
    for source in [
        "0",
        *quantities,
        "1",
        *(syntax.add_offset(name, offset) for offset in (1, -1) for name in quantities),
        "2",
    ]:
        column = program.trace.evaluate(source, states)
        if all(type(value) is int for value in column):
            columns.setdefault(tuple(column), source)
    return {source: list(column) for column, source in columns.items()}


def propose_element_facts(program: Program, is_thorough: bool) -> Iterator[str]:
    """Yield each predicate over its largest ranges."""
    trace, index = program.trace, program.element_index
    if not program.loop.list_sequences() and not any(
        syntax.find_bound_names(syntax.parse_expression(goal)) for goal in program.goals
    ):
        return
    states = trace.states[:MAX_STATES]
    bounds = _list_bounds(program, states)
    # A range is a bit mask of its indices in each state. A negative index is never admitted.
    ranges = {
        (start, stop): masks
        for start, stop in product(bounds, repeat=2)
        if all(low >= 0 or high <= low for low, high in zip(bounds[start], bounds[stop], strict=True))
        and sum(
            map(
                bool,
                masks := [
                    max((1 << min(max(high, 0), MAX_INDEX)) - (1 << min(max(low, 0), MAX_INDEX)), 0)
                    for low, high in zip(bounds[start], bounds[stop], strict=True)
                ],
            )
        )
        > 2
        and any(mask.bit_count() > 1 for mask in masks)
    }
    specification = [*program.instantiated_goals, *program.preconditions]
    predicates = dict.fromkeys(
        [
            *(
                predicate
                for source in specification
                for predicate in _iter_clause_predicates(program, source)
            ),
            *_iter_table_predicates(program),
            *_iter_frame_predicates(program),
            *_iter_body_predicates(program),
            *(_iter_order_predicates(program) if is_thorough else ()),
        ]
    )
    candidates: dict[str, None] = {}
    for predicate in islice(
        (source for source in predicates if index in syntax.list_free_names(source)), MAX_PREDICATES
    ):
        evaluate = trace.compile_expression(predicate, index)
        remaining = list(ranges)
        for position, state in enumerate(states):
            if not remaining:
                break
            union = false_mask = 0
            for key in remaining:
                union |= ranges[key][position]
            for bit in range(union.bit_length()):
                if union >> bit & 1 and (value := evaluate(state, bit)) is not SKIPPED and not is_true(value):
                    false_mask |= 1 << bit
            remaining = (
                [key for key in remaining if not ranges[key][position] & false_mask]
                if false_mask
                else remaining
            )
        remaining.sort(key=lambda key: -sum(mask.bit_count() for mask in ranges[key]))
        maximal: list[tuple[str, str]] = []
        for key in remaining:
            if len(maximal) < MAX_RANGES and not any(
                all(not mask & ~other for mask, other in zip(ranges[key], ranges[larger], strict=True))
                for larger in maximal
            ):
                maximal.append(key)
        for start, stop in maximal:
            arguments = stop if start == "0" else f"{start}, {stop}"
            if trace.is_varying(
                candidate := f"all({syntax.substitute(predicate, {})} for {index} in range({arguments}))"
            ):
                candidates[candidate] = None
        if len(candidates) >= MAX_CANDIDATES:
            break
    yield from candidates
