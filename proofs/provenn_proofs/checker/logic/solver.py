"""Z3, through SMT-LIB text. Limits are in Z3's resource units, with a wall-clock timeout besides."""

import math
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from fractions import Fraction
from itertools import batched, islice
from operator import is_not_none
from typing import Any

import z3

from provenn._core.interrupts import check_satisfiability
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.floats import INFINITE, round_to_nearest
from provenn_proofs.checker.logic.lemmas import Lemmas
from provenn_proofs.checker.logic.lifting import lift_conditionals
from provenn_proofs.checker.logic.smtlib import (
    FloatEncoding,
    RenderedTerm,
    format_script,
    format_symbol_name,
    render_term,
)
from provenn_proofs.checker.logic.terms import BOOL, FLOAT, INT, REAL, Symbol, Term
from provenn_proofs.checker.logic.triggers import mention_quantified_reads

# Some parts of Z3 do not count their steps. A timeout leaves time for other attempts after such a query.
MIN_TIMEOUT_MS, MAX_TIMEOUT_MS, STEPS_PER_MS = 4_000, 30_000, 200
TIMEOUT_TOLERANCE_MS = 100  # changing an option costs more than a typical query
BATCH_SIZE = 256  # formulas that are added between two readings of the time
PROBE = t.apply(Symbol("probe!", INT))
Concrete = bool | int | float | Fraction
_get_remaining_seconds: ContextVar[Callable[[], float]] = ContextVar("remaining", default=lambda: math.inf)


@contextmanager
def limit_solver_time(get_remaining_seconds: Callable[[], float]) -> Iterator[None]:
    """Inside the block, no query runs for longer than the time that remains when it starts."""
    token = _get_remaining_seconds.set(get_remaining_seconds)
    try:
        yield
    finally:
        _get_remaining_seconds.reset(token)


class PathCondition:
    """A path condition, as a node of a trie. Paths share their common prefix and its cached results."""

    def __init__(
        self, parent: PathCondition | None = None, term: Term | None = None, about: Symbol | None = None
    ):
        self.parent, self.term = parent, term
        self.about = about  # a definition, which matters only where this symbol is used
        self.depth: int = parent.depth + 1 if parent else 0
        self.memo: dict[Any, Any] = {}
        self._children: dict[Term, PathCondition] = {}

    def extend(self, term: Term, about: Symbol | None = None) -> PathCondition:
        if term not in self._children:
            self._children[term] = PathCondition(self, term, about)
        return self._children[term]

    def list_nodes(self) -> list[PathCondition]:
        nodes, node = [], self
        while node.parent is not None:
            nodes.append(node)
            node = node.parent
        return nodes[::-1]

    def list_terms(self) -> list[Term]:
        return [node.term for node in self.list_nodes() if node.term is not None]


class SolverContext:
    """A Z3 context, which parses each formula once.

    Z3's search depends on the order in which its context has seen terms. A separate context for each function
    therefore removes most of the influence of what the process checked before.
    """

    def __init__(self) -> None:
        self.z3_context = z3.Context()
        self._parsers: dict[FloatEncoding, tuple[z3.ParserContext, set[str], dict[str, z3.Ast]]] = {}
        self._vectors: list[z3.AstVector] = []  # they own the parsed formulas

    def parse_assertions(self, texts: Sequence[RenderedTerm], floats: FloatEncoding) -> list[z3.Ast]:
        """Return `texts`, and the assertions among their declarations, as Z3 terms."""
        if floats not in self._parsers:
            self._parsers[floats] = z3.ParserContext(self.z3_context), set(), {}
        parser, declared, parsed = self._parsers[floats]
        declarations = {line: None for text in texts for line in text.declarations if line not in declared}
        assertions = {line: None for text in texts for line in text.assertions}
        if missing := [line for line in assertions if line not in parsed]:
            declared.update(declarations)
            self._vectors.append(vector := parser.from_string("\n".join([*declarations, *missing])))
            for index, line in zip(range(len(vector)), missing, strict=True):
                parsed[line] = z3.Z3_ast_vector_get(self.z3_context.ref(), vector.vector, index)
        return [parsed[line] for line in assertions]


class Solver:
    """One Z3 solver. `check` answers True (satisfiable), False or None (undecided)."""

    def __init__(
        self,
        steps: int,
        floats: FloatEncoding = FloatEncoding.ABSTRACT,
        tactics: bool = False,
        context: SolverContext | None = None,
        **options: Any,
    ):
        self._context = context or SolverContext()
        z3_context = self._context.z3_context
        if tactic_name := options.pop("tactic_name", None):
            self._z3 = z3.Tactic(tactic_name, z3_context).solver()
        else:
            self._z3 = z3.Solver(ctx=z3_context) if tactics else z3.SimpleSolver(z3_context)
        self._max_timeout = min(max(steps // STEPS_PER_MS, MIN_TIMEOUT_MS), MAX_TIMEOUT_MS)
        self._z3.set(**{"rlimit": steps, "timeout": self._max_timeout, "ctrl_c": False, **options})
        self._floats, self._may_be_slow = floats, [tactics]  # for each level of `push`
        self._timeout, self._has_timed_out = self._max_timeout, False

    def add(self, formulas: Iterable[Term]) -> None:
        context, solver = self._context.z3_context.ref(), self._z3.solver
        for index, batch in enumerate(batched(formulas, BATCH_SIZE, strict=False)):
            if index and _get_remaining_seconds.get()() < 0:
                self._has_timed_out = True
                return
            texts = [render_term(lift_conditionals(formula), self._floats) for formula in batch]
            self._may_be_slow[-1] |= any(text.is_nonlinear for text in texts)
            for assertion in self._context.parse_assertions(texts, self._floats):
                z3.Z3_solver_assert(context, solver, assertion)

    def push(self) -> None:
        self._z3.push()
        self._may_be_slow.append(self._may_be_slow[-1])

    def pop(self, levels: int = 1) -> None:
        self._z3.pop(levels)
        del self._may_be_slow[-levels:]

    def check(self) -> bool | None:
        if self._has_timed_out:  # some formulas are missing
            return None
        timeout = max(int(min(1000 * _get_remaining_seconds.get()(), self._max_timeout)), 1)
        if abs(timeout - self._timeout) > TIMEOUT_TOLERANCE_MS:
            self._z3.set(timeout=timeout)
            self._timeout = timeout
        answer = check_satisfiability(self._z3) if self._may_be_slow[-1] else self._z3.check()
        return None if answer == z3.unknown else bool(answer == z3.sat)

    def read_values(self, terms: Sequence[Term]) -> list[Concrete]:
        """The values of unknown constants in the model that the last `check` found."""
        model, context = self._z3.model(), self._context.z3_context
        float_sort = z3.Float64 if self._floats is FloatEncoding.IEEE else z3.RealSort
        sorts = {BOOL: z3.BoolSort, INT: z3.IntSort, REAL: z3.RealSort, FLOAT: float_sort}
        return [
            _convert_model_value(
                model.eval(
                    z3.Const(format_symbol_name(term), sorts[term.sort](context)), model_completion=True
                ),
                term,
            )
            for term in terms
        ]


def _convert_model_value(value: Any, term: Term) -> Concrete:
    if term.sort is BOOL:
        return bool(z3.is_true(value))
    if term.sort is INT:
        return int(value.as_long())
    if z3.is_fp(value):
        if value.isNaN():
            return math.nan
        bits = z3.simplify(z3.fpToIEEEBV(value, value.ctx)).as_long()
        return float(struct.unpack(">d", bits.to_bytes(8))[0])
    exact = Fraction((value.approx(30) if z3.is_algebraic_value(value) else value).as_fraction())
    if term.sort is not FLOAT:
        return exact
    return math.nan if abs(exact) > INFINITE else round_to_nearest(exact)


class PathSolver:
    """An incremental solver, which keeps the common prefix of successive path conditions asserted.

    Facts with quantifiers are left out unless `quantified`, and definitions are never unfolded.
    """

    def __init__(self, steps: int, *, rounding: bool, quantified: bool = False, **options: Any) -> None:
        self._solver = Solver(steps, **options)
        self.lemmas = Lemmas(rounding=rounding, fuel=0)
        self._quantified, self._kind = quantified, (rounding, quantified)
        self._scopes: list[tuple[PathCondition, int]] = []

    def list_formulas(self, nodes: Iterable[PathCondition]) -> list[Term]:
        terms = [node.term for node in nodes if node.term is not None and node.about is None]
        if self._quantified:
            return [part for term in terms for part in (term, *mention_quantified_reads(term))]
        return [term for term in terms if not term.height]

    def _move_to(self, path_condition: PathCondition) -> None:
        missing, node, kept = [], path_condition, len(self._scopes)
        while node.parent is not None:
            while kept and self._scopes[kept - 1][0].depth > node.depth:
                kept -= 1
            if kept and self._scopes[kept - 1][0] is node:
                break
            missing.append(node)
            node = node.parent
        else:
            kept = 0
        if kept < len(self._scopes):
            self._solver.pop(len(self._scopes) - kept)
            self.lemmas.restore(self._scopes[kept][1])
            del self._scopes[kept:]
        if missing:
            self._scopes.append((path_condition, self.lemmas.mark()))
            self._solver.push()
            formulas = self.list_formulas(reversed(missing))
            self._solver.add([*formulas, *self.lemmas.instantiate(*formulas)])

    def is_satisfiable(self, path_condition: PathCondition, condition: Term) -> bool | None:
        """Return whether `path_condition` and `condition` have a model, or None if undecided."""
        if (key := (condition, self._kind)) not in path_condition.memo:
            self._move_to(path_condition)
            self._move_to(path_condition.extend(condition))
            path_condition.memo[key] = self._solver.check()
        answer: bool | None = path_condition.memo[key]
        return answer

    def find_values(
        self, path_condition: PathCondition, terms: Sequence[Term]
    ) -> list[Concrete] | bool | None:
        """Return the values of `terms` in a model, False if there is none, or None if undecided."""
        self._move_to(path_condition)
        answer = self._solver.check()
        return self._solver.read_values(terms) if answer else answer

    def iterate_values(self, path_condition: PathCondition, constraint: Term) -> Iterator[int | None]:
        """Yield the values of PROBE under `constraint`, and then None if the solver gave up."""
        remaining = path_condition.extend(constraint)
        while model := self.find_values(remaining, [PROBE]):
            assert isinstance(model, list)
            yield (value := int(model[0]))
            remaining = remaining.extend(t.not_(t.eq(PROBE, t.constant(value))))
        if model is None:
            yield None

    def list_values(self, path_condition: PathCondition, term: Term, max_count: int) -> list[int] | None:
        """Return the sorted values of the integer `term`, or None if there may be more than `max_count`."""
        if (key := (term, max_count, self._kind)) not in path_condition.memo:
            values = list(islice(self.iterate_values(path_condition, t.eq(PROBE, term)), max_count + 1))
            is_complete = len(values) <= max_count and None not in values
            path_condition.memo[key] = sorted(filter(is_not_none, values)) if is_complete else None
        result: list[int] | None = path_condition.memo[key]
        return result


def export_script(
    formulas: Sequence[Term], comment: str, floats: FloatEncoding = FloatEncoding.ABSTRACT
) -> str:
    """Return a complete script whose expected result is `unsat`."""
    header = "".join(f"; {line}\n" for line in comment.splitlines())
    return f"{header}(set-logic ALL)\n{format_script(formulas, floats)}\n(check-sat)\n"
