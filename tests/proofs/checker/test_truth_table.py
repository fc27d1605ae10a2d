"""Truth tables and if-lifting against the evaluation of random formulas on concrete values."""

import math
import random
from itertools import product

import pytest

from provenn_proofs import Verdict, prove
from provenn_proofs.checker.logic import floats as f
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.lifting import lift_conditionals
from provenn_proofs.checker.logic.solver import PathCondition, PathSolver
from provenn_proofs.checker.logic.terms import BOOL, FLOAT, INT, Symbol
from provenn_proofs.checker.logic.truth_table import NotTabulable, TruthTable

X, Y = (t.apply(Symbol(name, FLOAT)) for name in "xy")
M, N, SMALL = (t.apply(Symbol(name, INT)) for name in ("m", "n", "small"))
FLAG = t.apply(Symbol("flag", BOOL))
FLOATS = [math.nan, -math.inf, -2.0, -1.0, 0.0, 1.0, 2.0, math.inf]
DOMAINS = {X: FLOATS, Y: FLOATS, M: range(-2, 3), N: range(-2, 3), SMALL: range(3), FLAG: [False, True]}


class FormulaGenerator:
    def __init__(self, seed, sorts):
        self.choose, self.sorts = random.Random(seed).choice, sorts

    def generate_number(self, leaves, depth):
        if depth == 0 or self.choose([False, True]):
            return self.choose(leaves)
        return t.ite(
            self.generate_formula(depth - 1), *(self.generate_number(leaves, depth - 1) for _ in "ab")
        )

    def generate_formula(self, depth):
        kind = self.choose([*self.sorts, *["connective"] * depth])
        if kind == "connective":
            connective = self.choose([t.and_, t.and_, t.or_, t.eq, t.implies])
            return connective(self.generate_formula(depth - 1), self.generate_formula(depth - 1))
        leaves, relations = {
            "float": (
                [X, X, Y, Y, f.ZERO, f.INFINITY, f.neg(f.INFINITY)],
                [f.le, f.lt, f.eq, t.eq, lambda a, _: f.is_nan(a), lambda a, _: f.is_finite(a)],
            ),
            "int": ([M, M, N, N, t.ZERO, t.ONE], [t.le, t.lt, t.eq]),
            "small": ([SMALL, t.add(SMALL, SMALL), t.ONE, t.ite(FLAG, t.ZERO, SMALL)], [t.le, t.lt, t.eq]),
        }[kind]
        atom = self.choose(relations)(*(self.generate_number(leaves, depth) for _ in "ab"))
        return self.choose([atom, t.not_(atom)])


def evaluate_term(term, values):
    if term in values or term.is_constant:
        return values.get(term, term)
    return t.rebuild_term(term, [evaluate_term(arg, values) for arg in term.args])


def list_assignments(formula):
    unknowns = [term for term in t.iter_subterms(formula) if term in DOMAINS]
    for choice in product(*(DOMAINS[unknown] for unknown in unknowns)):
        yield dict(zip(unknowns, map(t.constant, choice), strict=True))


def has_model(formula):
    return any(evaluate_term(formula, values) is t.TRUE for values in list_assignments(formula))


def create_table(*facts):
    root = PathCondition()
    for fact in t.list_conjuncts(t.and_(t.between(0, SMALL, 2), *facts)):
        root = root.extend(fact)
    return TruthTable(PathSolver(10**6, rounding=False), root), root


@pytest.mark.parametrize("sorts", [["float"], ["small"], ["float", "small"]])
def test_table_is_exact_for_floats_and_small_integers(sorts):
    answers = []
    for seed in range(80):
        generator, (table, root) = FormulaGenerator(seed, sorts), create_table()
        branch, goal = generator.generate_formula(1), generator.generate_formula(2)
        rows = table.find_rows(root.extend(branch), goal)
        assert bool(rows) == has_model(t.and_(branch, goal)), seed
        if rows:
            row = table.describe_row(rows)
            assert has_model(row) and not has_model(t.and_(row, t.not_(t.and_(branch, goal)))), seed
        answers.append(bool(rows))
    assert 10 < sum(answers) < 75


@pytest.mark.parametrize("sorts", [["int"], ["float"], ["int", "small"]])
def test_every_model_of_root_has_row(sorts):
    empty_count = 0
    for seed in range(80):
        generator = FormulaGenerator(seed, sorts)
        fact, goal = generator.generate_formula(1), generator.generate_formula(2)
        table, root = create_table(fact)
        table.find_rows(root, goal)
        table.include_related_facts()
        if not table.find_rows(root, goal):
            assert not has_model(t.and_(fact, goal)), seed
            empty_count += 1
    assert empty_count > 10


def test_row_count_is_number_of_weak_orders():
    values = [t.apply(Symbol(f"value{index}", INT)) for index in range(5)]
    table, root = create_table()
    for left, right in product(values, repeat=2):
        table.find_rows(root, t.lt(left, right))
    assert table.find_rows(root).bit_count() == 541


@pytest.mark.parametrize(
    "formula", [f.le(f.add(X, Y), X), t.le(t.add(M, t.constant(2)), N), t.eq(t.add(M, M), N)]
)
def test_arithmetic_on_unbounded_values_is_rejected(formula):
    table, root = create_table()
    with pytest.raises(NotTabulable):
        table.find_rows(root, formula)


def test_lifting_preserves_value():
    changed_count = 0
    for seed in range(150):
        generator = FormulaGenerator(seed, ["float"])
        left, right = (generator.generate_number([X, Y, f.ONE, f.INFINITY], 2) for _ in "ab")
        formula = generator.choose([f.le, f.lt, f.eq])(f.neg(left), f.magnitude(right))
        lifted = lift_conditionals(formula)
        changed_count += lifted is not formula
        assert not has_model(t.not_(t.eq(formula, lifted))), seed
    assert changed_count > 50


SORT = """
    @ensure(lambda items, result: result == sorted(items))
    def f(items: list[int]) -> list[int]:
        ordered = list(items)
        for stop in range(1, len(ordered)):
            index = stop
            while index > 0 and ordered[index - 1] > ordered[index] and {condition}:
                ordered[index - 1], ordered[index] = ordered[index], ordered[index - 1]
                index -= 1
        return ordered
"""


def test_sort_is_checked_on_six_items(load_module):
    result = prove(load_module(SORT.format(condition="True")).f, 6)
    assert (result.verdict, result.bound) == (Verdict.BOUNDED, 6)


def test_bug_in_one_order_of_six_items_is_found(load_module):
    condition = "not (len(items) == 6 and items[5] < items[0] == items[3] < items[2] < items[1] == items[4])"
    result = prove(load_module(SORT.format(condition=condition)).f, 6)
    assert result.verdict is Verdict.REFUTED


def test_row_without_model_is_no_failure(load_module):
    source = """
        @require(lambda n, m: n + 2 == m)
        @ensure(lambda result: result)
        def f(n: int, m: int) -> bool:
            return n < m
    """
    assert prove(load_module(source).f, 2).verdict is Verdict.PROVED
