"""Ranking functions that decrease on the sampled iterations."""

import ast
from collections.abc import Iterator
from itertools import chain, combinations, islice, permutations, product

from provenn_proofs.checker.inference import syntax
from provenn_proofs.checker.inference.program import Program
from provenn_proofs.checker.logic.terms import BOOL

MAX_RANKS, MAX_COMPONENTS, MAX_TRANSITIONS = 8, 24, 200

type Steps = list[tuple[int, int]]  # an expression's values before and after each iteration


def _iter_distances(program: Program) -> Iterator[str]:
    """Yield the differences of the operands that the loop compares, and the quantities that it modifies."""
    for test in program.list_tests(program.loop.node):
        node = syntax.parse_expression(test)
        assert isinstance(node, ast.Compare)
        operands = {"a": ast.unparse(node.left), "b": ast.unparse(node.comparators[0])}
        if program.trace.is_varying(test):
            templates = ("a", "-a", "abs(a)") if operands["b"] == "0" else ("b - a", "a - b", "abs(a - b)")
            yield from (syntax.substitute(template, operands) for template in templates)
    yield from program.counters
    yield from (f"-{name}" for name in program.counters)
    for name, other in product(program.counters, program.distinct_columns):
        if not program.trace.is_varying(other) and set(syntax.list_free_names(other)).isdisjoint(
            program.loop.entry_names.values()
        ):
            yield from (f"{other} - {name}", f"{name} - {other}")
    yield from (
        f"({template} {name} else 0)"
        for name in program.loop.list_names(BOOL)
        for template in ("1 if", "1 if not")
    )


def propose_ranks(program: Program) -> list[str]:
    trace = program.trace
    transitions = trace.transitions[:MAX_TRANSITIONS]
    if not transitions or not isinstance(program.loop.node, ast.While):
        return []
    components: dict[str, Steps] = {}
    for source in _iter_distances(program):
        steps = list(
            zip(*(trace.evaluate(source, states) for states in zip(*transitions, strict=True)), strict=True)
        )
        if (
            all(type(value) is int for step in steps for value in step)
            and any(before != after for before, after in steps)
            and steps not in components.values()
        ):
            components[source] = steps
    components = dict(islice(components.items(), MAX_COMPONENTS))
    constants = sorted({0, 1, *(abs(value) + offset for value in program.constants for offset in (0, 1))})

    def shift(source: str, steps: Steps) -> str | None:
        """Return `source` plus a constant that makes it nonnegative wherever it decreases."""
        minimum = min((before for before, after in steps if after < before), default=0)
        offset = next((constant for constant in constants if minimum + constant >= 0), None)
        return None if offset is None else syntax.add_offset(source, offset)

    def iter_scalars() -> Iterator[str | None]:
        yield from (
            shift(source, steps)
            for source, steps in components.items()
            if all(after < before for before, after in steps)
        )
        factors = [1, 2, *(constant for constant in constants if 2 < constant <= 100)][:8]
        for factor in factors:
            for first, second in (permutations if factor > 1 else combinations)(components, 2):
                steps = [
                    (factor * a + c, factor * b + d)
                    for (a, b), (c, d) in zip(components[first], components[second], strict=True)
                ]
                if all(after < before for before, after in steps):
                    yield shift(
                        syntax.substitute(
                            f"{factor} * a + b" if factor > 1 else "a + b", {"a": first, "b": second}
                        ),
                        steps,
                    )

    def iter_tuples(prefix: tuple[str, ...], indices: list[int]) -> Iterator[str]:
        """Yield lexicographic ranks. `prefix` is unchanged on the iterations with `indices`."""
        for source, all_steps in components.items():
            for offset in (None, 0, 1):  # a quantity that decreases without limit is clamped at `-offset`
                steps = [all_steps[index] for index in indices]
                if offset is not None:
                    if all(after + offset >= 0 for _, after in steps):
                        break
                    steps = [(max(before + offset, 0), max(after + offset, 0)) for before, after in steps]
                remaining = [
                    index for index, (before, after) in zip(indices, steps, strict=True) if before == after
                ]
                if (
                    len(remaining) < len(indices)
                    and all(after <= before for before, after in steps)
                    and (
                        part := shift(source, steps)
                        if offset is None
                        else f"max({syntax.add_offset(source, offset)}, 0)"
                    )
                ):
                    if not remaining and prefix:
                        yield f"({', '.join([*prefix, part])})"
                    elif remaining and len(prefix) < 2:
                        yield from iter_tuples((*prefix, part), remaining)

    scalars = list(islice(filter(None, iter_scalars()), MAX_RANKS))
    tuples = sorted(islice(iter_tuples((), list(range(len(transitions)))), 4 * MAX_RANKS), key=len)
    return list(dict.fromkeys(chain(scalars[:2], tuples[:MAX_RANKS], scalars[2:])))
