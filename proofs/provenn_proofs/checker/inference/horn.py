"""Candidates from Spacer, Z3's solver for constrained Horn clauses.

Each loop gets an unknown predicate as an invariant, and the resulting obligations are the clauses. Whatever
is not linear integer arithmetic becomes an unconstrained variable. Spacer's solution is only proposed.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations, islice
from typing import Any

import z3

from provenn._core.interrupts import check_satisfiability
from provenn_proofs.checker.budget import Budget
from provenn_proofs.checker.inference import syntax
from provenn_proofs.checker.inference.proposals import LoopInfo
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.solver import SolverContext
from provenn_proofs.checker.logic.terms import BOOL, INT, Symbol, Term
from provenn_proofs.checker.vcgen.generator import Obligation

MAX_STEPS = 2_000_000  # of Z3's resource units, for each goal and strategy
MAX_GOALS, MAX_CONDITIONAL_PREDICATES, MAX_LEMMAS = 6, 4, 40
_OPTIONS: dict[str, Any] = {
    "engine": "spacer",
    "xform.inline_linear": False,
    "xform.inline_eager": False,
    "xform.slice": False,
}
_STRATEGIES: list[dict[str, Any]] = [{}, {"spacer.global": True}]
_INFIX_OPERATORS = {
    z3.Z3_OP_AND: "and",
    z3.Z3_OP_OR: "or",
    z3.Z3_OP_EQ: "==",
    z3.Z3_OP_LE: "<=",
    z3.Z3_OP_LT: "<",
    z3.Z3_OP_GE: ">=",
    z3.Z3_OP_GT: ">",
    z3.Z3_OP_ADD: "+",
    z3.Z3_OP_SUB: "-",
    z3.Z3_OP_MUL: "*",
    z3.Z3_OP_MOD: "%",
    z3.Z3_OP_IDIV: "//",
}


class _Translator:
    def __init__(self, predicates: Collection[Symbol]) -> None:
        self.context = SolverContext().z3_context
        self.relations: dict[Symbol, z3.FuncDeclRef] = {}
        self._predicates = predicates
        self._translations: dict[Term, z3.ExprRef] = {}
        self._unknowns: dict[Term, None] = {}

    def _get_sort(self, term: Term) -> z3.SortRef:
        return z3.BoolSort(self.context) if term.sort is BOOL else z3.IntSort(self.context)

    def translate(self, term: Term) -> z3.ExprRef:
        if term not in self._translations:
            self._translations[term] = self._translate_node(term)
        return self._translations[term]

    def _translate_node(self, term: Term) -> z3.ExprRef:
        if term.is_constant:
            return (z3.BoolVal if term.sort is BOOL else z3.IntVal)(term.data, self.context)
        is_interpreted = (
            term.op in ("linear", "<=0", "=0", "and", "or", "not", "ite", "=")
            or (term.op in ("div", "mod") and term.args[1].is_constant and term.args[1].data > 0)
            or self.is_predicate(term)
        )
        if not is_interpreted or any(argument.sort not in (INT, BOOL) for argument in term.args):
            self._unknowns[term] = None
            return z3.Const(f"unknown{len(self._unknowns)}", self._get_sort(term))
        operands = list(map(self.translate, term.args))
        match term.op:
            case "linear":
                return (
                    z3.Sum([weight * operand for weight, operand in zip(term.data[0], operands, strict=True)])
                    + term.data[1]
                )
            case "<=0":
                return operands[0] <= 0
            case "=0" | "=":
                return operands[0] == (operands[1] if term.op == "=" else 0)
            case "div":
                return operands[0] / operands[1]
            case "mod":
                return operands[0] % operands[1]
            case "apply":
                sorts = [*map(self._get_sort, term.args), z3.BoolSort(self.context)]
                return self.relations.setdefault(term.data, z3.Function(term.data.name, *sorts))(*operands)
        return {"and": z3.And, "or": z3.Or, "not": z3.Not, "ite": z3.If}[term.op](*operands)

    def is_predicate(self, term: Term) -> bool:
        return term.op == "apply" and term.data in self._predicates

    def iter_clauses(self, obligation: Obligation) -> Iterator[z3.BoolRef]:
        """After a join, a predicate occurs under a branch condition. Each subset of those gives a clause."""
        facts = [
            fact
            for fact in (*obligation.path_condition.list_terms(), *t.list_conjuncts(obligation.guard))
            if not fact.height
        ]
        applications = [term for term in t.iter_subterms(*facts) if self.is_predicate(term)]
        conditional = [term for term in applications if term not in facts][:MAX_CONDITIONAL_PREDICATES]
        constraint = z3.And(
            *(self.translate(fact) for fact in facts if not self.is_predicate(fact)), self.context
        )
        head = self.translate(obligation.goal)
        if not self.is_predicate(obligation.goal):
            constraint, head = z3.And(constraint, z3.Not(head)), z3.BoolVal(False, self.context)
        unknowns = [term for term in t.iter_subterms(*facts, obligation.goal) if term in self._unknowns]
        lengths = [
            self.translate(term) >= 0
            for term in unknowns
            if term.op == "apply" and term.data.limits and term.data.limits[0] == 0
        ]
        for size in range(len(conditional) + 1):
            for absent in combinations(conditional, size):
                truths = [
                    (self.translate(term), z3.BoolVal(term not in absent, self.context))
                    for term in applications
                ]
                premises = [
                    self.translate(term)
                    for term in applications
                    if term not in absent and (term in facts or term in conditional)
                ]
                clause = z3.Implies(z3.And(*premises, *lengths, z3.substitute(constraint, *truths)), head)
                yield z3.ForAll(list(map(self.translate, unknowns)), clause) if unknowns else clause


def _format_formula(formula: z3.ExprRef) -> str:
    """Return `formula` as Python. Its constants are named by their source text."""
    if z3.is_int_value(formula) or z3.is_true(formula) or z3.is_false(formula):
        return str(formula.as_long() if z3.is_int_value(formula) else z3.is_true(formula))
    if not z3.is_app(formula):
        raise NotImplementedError("a quantifier")
    kind = formula.decl().kind()
    if kind == z3.Z3_OP_UNINTERPRETED:
        return str(formula.decl().name())
    if kind == z3.Z3_OP_NOT:
        return syntax.negate(_format_formula(formula.arg(0)))
    operands = [f"({_format_formula(operand)})" for operand in formula.children()]
    if kind in _INFIX_OPERATORS:
        return f" {_INFIX_OPERATORS[kind]} ".join(operands)
    if kind == z3.Z3_OP_ITE:
        return f"{operands[1]} if {operands[0]} else {operands[2]}"
    if kind == z3.Z3_OP_UMINUS:
        return f"-{operands[0]}"
    raise NotImplementedError(formula.decl().name())


def _iter_lemmas(formula: z3.ExprRef) -> Iterator[str]:
    for conjunct in formula.children() if z3.is_and(formula) else [formula]:
        try:
            source = syntax.substitute(_format_formula(conjunct), {})
        except NotImplementedError:
            continue
        yield source.replace("+ -1 * ", "- ").replace("+ -", "- ")


def solve_clauses(
    rules: Sequence[Obligation],
    goals: Sequence[Obligation],
    predicates: Mapping[Symbol, tuple[LoopInfo, list[str]]],
    budget: Budget,
) -> Iterator[tuple[LoopInfo, str]]:
    """Yield the conjuncts of a solution for each of `goals` that Spacer solves."""
    translator = _Translator(predicates)
    clauses = [clause for rule in rules for clause in translator.iter_clauses(rule)]
    for goal in goals[:MAX_GOALS]:
        queries = list(translator.iter_clauses(goal))
        for strategy in _STRATEGIES:
            budget.raise_if_exhausted()
            solver = z3.SolverFor("HORN", translator.context)
            timeout = max(int(1000 * min(budget.remaining_seconds, 3600)), 1)
            solver.set(rlimit=MAX_STEPS, timeout=timeout, **_OPTIONS, **strategy)
            solver.add(*clauses, *queries)
            try:
                answer = check_satisfiability(solver)
            except z3.Z3Exception:  # Spacer reports some exhausted limits as errors
                continue
            for symbol, relation in translator.relations.items() if answer == z3.sat else ():
                loop, sources = predicates[symbol]
                arguments = [z3.Const(source, relation.domain(index)) for index, source in enumerate(sources)]
                if relation in solver.model().decls():
                    solution = z3.simplify(solver.model().eval(relation(*arguments)))
                    yield from ((loop, lemma) for lemma in islice(_iter_lemmas(solution), MAX_LEMMAS))
            if answer != z3.unknown:
                break
