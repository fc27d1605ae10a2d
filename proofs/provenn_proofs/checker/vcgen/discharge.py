"""Discharging an obligation: first from the quantifier-free facts, then with more and more lemmas."""

from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import cache
from itertools import product
from typing import Any, NamedTuple

from provenn_proofs.checker.budget import Budget
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.floats import has_rounding
from provenn_proofs.checker.logic.lemmas import Lemmas
from provenn_proofs.checker.logic.quantifiers import split_goal, substitute
from provenn_proofs.checker.logic.smtlib import FloatEncoding
from provenn_proofs.checker.logic.solver import (
    PathCondition,
    PathSolver,
    Solver,
    SolverContext,
    export_script,
)
from provenn_proofs.checker.logic.terms import FALSE, Symbol, Term, and_, list_conjuncts, not_
from provenn_proofs.checker.logic.triggers import mention_quantified_reads, select_triggers
from provenn_proofs.checker.vcgen.generator import Obligation

QUICK_STEPS = 400_000
MATCHING_STEPS = 300_000
MAX_MATCHING_INSTANCES = 5000  # Z3's `push` instantiates quantifiers, and ignores `rlimit` and `timeout`
BIT_PRECISE_STEPS = 20_000_000
MAX_DIRECT_INSTANCES = 64
_MATCHING: dict[str, Any] = {
    "smt.auto_config": False,
    "smt.mbqi": False,
    "smt.relevancy": 2,
    "smt.qi.lazy_threshold": 10.0,
}
# Z3's complete procedure for polynomials can ignore its step limit, so it is left to later attempts.
_NO_NLSAT: dict[str, Any] = {"smt.arith.nl.nra": False}
_LINEAR = {**_MATCHING, "smt.arith.nl": False}  # little reasoning about products
_STRATEGIES: dict[str, dict[str, Any]] = {
    "linear": _LINEAR,
    "eager linear": {**_LINEAR, "smt.relevancy": 0},
    "matching": _MATCHING,
    "eager": {**_MATCHING, "smt.relevancy": 0},  # also matches terms in branches that the solver set aside
    "models": {"tactics": True},  # Z3's defaults, which instantiate quantifiers from models too
}
_LEMMA_LEVELS: list[dict[str, Any]] = [
    {"rounding": False},
    {},
    {"quantified": True, "fuel": 2},
    {"includes_expensive": True, "quantified": True, "fuel": 2},
]


class _Attempt(NamedTuple):
    lemma_level: int
    strategy: str
    max_steps: int
    seed_offset: int = 0


_CANDIDATE_PLAN = [
    _Attempt(0, "eager", 100_000),
    _Attempt(0, "models", 30_000),
    _Attempt(1, "matching", 150_000),
    _Attempt(2, "eager", 150_000),
]
_SHORT_PLAN = [
    _Attempt(0, "models", 150_000),
    _Attempt(1, "linear", 1_000_000),
    _Attempt(0, "models", 1_000_000),
    _Attempt(1, "models", 400_000),
    _Attempt(2, "eager", 200_000),
    _Attempt(1, "matching", 400_000),
]
_QUANTIFIER_FREE_PLAN = [_Attempt(level, "eager linear", 3_000_000) for level in (1, 3)]
_NONLINEAR_PLAN = [_Attempt(0, "models", 1_000_000)]
_LONG_PLAN = [
    _Attempt(level, strategy, 3_000_000)
    for level in (1, 0, 2, 3)
    for strategy in ("eager", "models", "matching")
]
# Z3's running time has a heavy tail, so a restart with another seed often succeeds.
_LONG_PLAN += [_Attempt(1, strategy, 6_000_000, 1) for strategy in ("eager linear", "linear")]


class SearchLevel(Enum):
    QUANTIFIER_FREE = auto()
    CANDIDATE = auto()
    SHORT = auto()
    FULL = auto()


class _Query(NamedTuple):
    """Formulas that should have no model."""

    formulas: list[Term]
    axioms: set[str]
    floats: FloatEncoding = FloatEncoding.ABSTRACT


class Prover:
    """`on_discharged`, if set, receives the SMT-LIB script of each query that Z3 answers with `unsat`."""

    def __init__(self, seed: int = 0) -> None:
        self._options: dict[str, Any] = {"context": SolverContext(), "random_seed": seed}
        self.quick_solver = PathSolver(QUICK_STEPS, rounding=False, **self._options, **_NO_NLSAT)
        matching_options = {**self._options, **_LINEAR, "smt.qi.max_instances": MAX_MATCHING_INSTANCES}
        self._matching_solver = PathSolver(
            MATCHING_STEPS, rounding=False, quantified=True, **matching_options
        )
        self.axioms: set[str] = set()
        self.on_discharged: Callable[[str], None] | None = None
        self._comment = ""
        self._last_success: list[_Attempt] = []  # tried first, since a function's obligations are alike

    def find_failures(
        self, obligation: Obligation, budget: Budget, search_level: SearchLevel = SearchLevel.FULL
    ) -> Iterator[Term]:
        """Yield the negation of each part of the goal that was not proved, with its premises."""
        path_condition, guard, goal = obligation.path_condition, obligation.guard, obligation.goal
        self._comment = f"{obligation.origin.site}: {obligation.origin.description}"
        budget.raise_if_exhausted()
        if not goal.height and self._is_immediate(path_condition, list_conjuncts(guard), goal):
            return
        if search_level is SearchLevel.QUANTIFIER_FREE:
            yield not_(goal)
            return
        # Fresh variables have serial numbers, which depend on earlier proofs. Their order does not.
        variables = sorted(guard.variables | goal.variables, key=lambda each: (len(each.data), each.data))
        constants = {
            variable: t.apply(Symbol(f"any!{position}", variable.sort))
            for position, variable in enumerate(variables)
        }
        known = set(path_condition.list_terms())
        for premises, conclusion in split_goal(
            substitute(goal, constants), list_conjuncts(substitute(guard, constants))
        ):
            budget.raise_if_exhausted()
            if (
                conclusion in known
                or conclusion in premises
                or self._is_immediate(path_condition, premises, conclusion)
            ):
                continue
            negation = and_(*premises, not_(conclusion))
            if self._is_unsatisfiable(self._matching_solver, path_condition, negation):
                continue
            key = ("query", premises, conclusion)
            if key not in path_condition.memo and (search_level, *key) not in path_condition.memo:
                has_run_short_plan = (SearchLevel.SHORT, *key) in path_condition.memo
                if query := self._search_proof(
                    _select_relevant(path_condition, [*premises, not_(conclusion)]),
                    budget,
                    search_level,
                    has_run_short_plan,
                ):
                    path_condition.memo[key] = query
                path_condition.memo[search_level, *key] = None
            if key not in path_condition.memo:
                yield negation
            elif search_level is not SearchLevel.CANDIDATE:
                self.axioms |= path_condition.memo[key].axioms
                self._export_query(path_condition.memo[key].formulas, path_condition.memo[key].floats)

    def is_contradictory(self, path_condition: PathCondition) -> bool:
        return self._matching_solver.is_satisfiable(path_condition, t.TRUE) is False

    def _export_query(self, formulas: list[Term], floats: FloatEncoding = FloatEncoding.ABSTRACT) -> None:
        if self.on_discharged:
            self.on_discharged(export_script(formulas, self._comment, floats))

    def _is_immediate(
        self, path_condition: PathCondition, premises: tuple[Term, ...], conclusion: Term
    ) -> bool:
        negation = and_(*(premise for premise in premises if not premise.height), not_(conclusion))
        return not negation.height and self._is_unsatisfiable(self.quick_solver, path_condition, negation)

    def _is_unsatisfiable(self, solver: PathSolver, path_condition: PathCondition, negation: Term) -> bool:
        if negation is not FALSE and solver.is_satisfiable(path_condition, negation) is not False:
            return False
        if self.on_discharged and negation is not FALSE:
            formulas = solver.list_formulas(path_condition.extend(negation).list_nodes())
            self._export_query([*Lemmas(rounding=False, fuel=0).instantiate(*formulas), *formulas])
        return True

    def _search_proof(
        self, formulas: list[Term], budget: Budget, search_level: SearchLevel, skips_short_plan: bool
    ) -> _Query | None:
        plan = _CANDIDATE_PLAN
        if search_level is not SearchLevel.CANDIDATE:
            is_quantified = any(formula.height for formula in formulas)
            plan = [] if skips_short_plan else [*self._last_success, *_SHORT_PLAN]
            if plan and not is_quantified and has_rounding(*formulas):
                plan = [*self._last_success, *_QUANTIFIER_FREE_PLAN, *_SHORT_PLAN]
            elif plan and not is_quantified and any(term.op == "*" for term in t.iter_subterms(*formulas)):
                plan = [*_NONLINEAR_PLAN, *_SHORT_PLAN]
            plan += _LONG_PLAN * (search_level is SearchLevel.FULL)
        satisfiable: set[Term] = set()
        for attempt, query in _list_queries(formulas, plan):
            if not satisfiable.issuperset(query.formulas):
                budget.raise_if_exhausted()
                options = {
                    **_STRATEGIES[attempt.strategy],
                    "random_seed": self._options["random_seed"] + attempt.seed_offset,
                }
                answer = self._solve_query(query, attempt.max_steps, **options)
                if answer is False:
                    self._last_success = [attempt] * (
                        plan is not _CANDIDATE_PLAN and attempt not in _LONG_PLAN
                    )
                    return query
                satisfiable = set(query.formulas) if answer else satisfiable
        ground = [formula for formula in formulas if not formula.height]
        if search_level is SearchLevel.FULL and has_rounding(*ground):
            budget.raise_if_exhausted()
            limits = Lemmas(rounding=False, fuel=0).instantiate(*ground)
            query = _Query([*limits, *ground], set(), FloatEncoding.IEEE)
            # Bit-blasting up front is much faster than Z3's default, but it cannot convert to or from reals.
            has_conversions = any(term.op in ("exact", "fround") for term in t.iter_subterms(*ground))
            tactic_name = None if has_conversions else "qffp"
            if self._solve_query(query, BIT_PRECISE_STEPS, tactics=True, tactic_name=tactic_name) is False:
                return query
        return None

    def _solve_query(self, query: _Query, max_steps: int, **options: Any) -> bool | None:
        solver = Solver(max_steps, query.floats, **self._options | options)
        solver.add(query.formulas)
        return solver.check()


def _list_queries(formulas: list[Term], plan: list[_Attempt]) -> Iterator[tuple[_Attempt, _Query]]:
    """Yield the query of each attempt in `plan`, except those that repeat an earlier one."""
    formulas = [*_instantiate_without_triggers(formulas), *formulas]
    hints = [hint for formula in formulas for hint in mention_quantified_reads(formula)]

    @cache
    def create_query(level: int) -> _Query:
        lemmas = Lemmas(**_LEMMA_LEVELS[level])
        return _Query([*lemmas.instantiate(*formulas), *hints, *formulas], lemmas.used)

    attempted_keys = set()
    for attempt in plan:
        query = create_query(attempt.lemma_level)
        if (key := (len(query.formulas), attempt.strategy, attempt.max_steps)) not in attempted_keys:
            attempted_keys.add(key)
            yield attempt, query


def _instantiate_without_triggers(formulas: list[Term]) -> list[Term]:
    """Instantiate each purely arithmetic quantifier, which E-matching never does, at the goal's constants."""
    quantifiers = [
        formula for formula in formulas if formula.op == "forall" and not select_triggers(formula)[0]
    ]
    if not quantifiers:
        return []
    constants = [
        term
        for term in t.iter_subterms(*formulas)
        if term.op == "apply" and term.data.name.startswith(("some", "any!"))
    ]
    instances = [
        substitute(quantifier.args[0], dict(zip(quantifier.args[1:], choice, strict=True)))
        for quantifier in quantifiers
        for choice in product(
            *(
                [constant for constant in constants if constant.sort is variable.sort]
                for variable in quantifier.args[1:]
            )
        )
    ]
    return instances[:MAX_DIRECT_INSTANCES]


def _select_relevant(path_condition: PathCondition, goal: list[Term]) -> list[Term]:
    """Return the facts and the goal, without definitions of symbols that nothing else mentions."""
    nodes = [node for node in path_condition.list_nodes() if node.term is not None]
    used: set[Symbol] = set()
    while True:
        selected_terms = [
            node.term for node in nodes if node.term and (node.about is None or node.about in used)
        ]
        if len(selected_terms) == len(nodes):
            return [*selected_terms, *goal]
        mentioned_symbols = {
            term.data for term in t.iter_subterms(*selected_terms, *goal) if term.op == "apply"
        }
        if mentioned_symbols == used:
            return [*selected_terms, *goal]
        used = mentioned_symbols
