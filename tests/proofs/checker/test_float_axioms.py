"""Every axiom about floats, on concrete values. Terms over constants are computed in real arithmetic."""

import inspect
import itertools
import math
import random
import struct
import sys
from fractions import Fraction
from pathlib import Path

import pytest

from provenn_proofs.checker.logic import floats, terms
from provenn_proofs.checker.logic.float_axioms import AXIOMS
from provenn_proofs.checker.logic.smtlib import FloatEncoding
from provenn_proofs.checker.logic.solver import Solver

MAGNITUDES = [0.0, 5e-324, sys.float_info.min, 1e-200, 0.1, 0.5, 1.0, 1.5, 2.0, 3.0, 2.0**53, 1e200]
EDGE_VALUES = [sign * x for x in [*MAGNITUDES, sys.float_info.max, math.inf] for sign in (1, -1)] + [math.nan]


def sample_float(rng, previous_values):
    selector = rng.random()
    if previous_values and selector < 0.4:
        return rng.choice([1, 1, -1]) * math.nextafter(
            rng.choice(previous_values), rng.choice([*previous_values, 0, math.inf])
        )
    return rng.choice(EDGE_VALUES) if selector < 0.8 else struct.unpack("d", rng.randbytes(8))[0]


def sample_real(rng, center):
    """Return a real close to `center`, usually a float or a rounding tie."""
    base = Fraction(center) if math.isfinite(center) else Fraction(floats.OVERFLOW)
    step = Fraction(math.ulp(center)) if math.isfinite(center) else 1
    return base + step * rng.choice([0, 0, Fraction(1, 2), Fraction(-1, 2), Fraction(1, 3), Fraction(-1, 4)])


def find_counterexamples(formula):
    rng, names = random.Random(0), list(inspect.signature(formula).parameters)
    cases = list(itertools.product(EDGE_VALUES, repeat=len(names))) if len(names) < 3 else []
    for _ in range(600):
        values = []
        for _ in names:
            values.append(sample_float(rng, values))
        cases.append(values)
    for values in cases:
        operands = [sample_real(rng, v) if name in "xy" else v for name, v in zip(names, values, strict=True)]
        if formula(*map(terms.constant, operands)) is not terms.TRUE:
            yield operands


@pytest.mark.parametrize("axiom", AXIOMS, ids=lambda axiom: axiom.formula.__name__)
def test_axiom_holds_on_sampled_values(axiom):
    assert next(find_counterexamples(axiom.formula), None) is None


def test_false_axiom_has_counterexample():
    def build_strict_monotonicity(a, b):
        return terms.implies(floats.lt(floats.ZERO, b), floats.lt(a, floats.add(a, b)))

    assert next(find_counterexamples(build_strict_monotonicity), None) is not None


@pytest.mark.parametrize("encoding", [FloatEncoding.ABSTRACT, FloatEncoding.IEEE])
def test_solver_float_comparisons_match_python(encoding):
    x, y = (terms.apply(terms.Symbol(name, terms.FLOAT)) for name in "xy")
    solver = Solver(10**7, encoding)
    values = [-math.inf, -1.5, 0.0, 5e-324, sys.float_info.max, math.inf, math.nan]

    def build_relations(a, b):
        predicates = [
            floats.le(a, b),
            floats.lt(a, b),
            floats.eq(a, b),
            floats.is_nan(a),
            floats.is_finite(a),
        ]
        return [
            *predicates,
            floats.le(floats.neg(a), floats.magnitude(b)),
            floats.is_nan(floats.magnitude(a)),
        ]

    for a, b in itertools.product(map(terms.constant, values), repeat=2):
        agreement = terms.and_(*map(terms.eq, build_relations(x, y), build_relations(a, b), strict=True))
        solver.push()
        solver.add([terms.eq(x, a), terms.eq(y, b), terms.not_(agreement)])
        assert solver.check() is False, (a.data, b.data)
        solver.pop()


@pytest.mark.parametrize("operation", [floats.neg, floats.magnitude, floats.exact])
def test_constant_folding_matches_ordered_encoding(operation):
    unknown, solver = terms.apply(terms.Symbol("x", terms.FLOAT)), Solver(10**7)
    constants = list(map(terms.constant, EDGE_VALUES))
    for constant in [*constants, *map(floats.neg, constants)]:
        solver.push()
        solver.add([terms.eq(unknown, constant), terms.eq(operation(unknown), operation(constant))])
        assert solver.check() is True, constant.data
        solver.pop()


def test_trusted_base_lists_every_axiom():
    page = (Path(__file__).parents[3] / "docs" / "trusted-base.md").read_text(encoding="utf-8")
    assert [axiom for axiom in AXIOMS if f"| `{axiom.formula.__name__}` |" not in page] == []
