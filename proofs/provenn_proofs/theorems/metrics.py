"""Cosine and haversine distance, and the key that ranks the candidates of the matrix-product filter.

The KNN theorem covers the search among the mapped points. The equivalence of the chord and the standard
distance formula is proved over the reals only: the rounding of the map, sin, cos and asin is not bounded.
"""

import time
from collections.abc import Callable, Iterable
from fractions import Fraction
from types import FunctionType, SimpleNamespace

import z3

from provenn._core.interrupts import check_satisfiability
from provenn.kernels.contracts import ensure, require
from provenn.kernels.distance.point_key import compute_point_key
from provenn.kernels.distance.sphere import (
    convert_chord_to_angle,
    convert_chord_to_cosine_distance,
    map_to_sphere,
)
from provenn.kernels.distance.unit_vectors import normalize_vector
from provenn_proofs.result import Result, Verdict
from provenn_proofs.script_export import report_unsatisfiable
from provenn_proofs.theorem import Theorem
from provenn_proofs.theorems._identities import is_valid
from provenn_proofs.theorems._real_execution import enumerate_paths
from provenn_spec import decreases, invariant, modifies
from provenn_spec.neighbors.metrics import Metric, compute_key

_TIMEOUT_MILLISECONDS = 60_000


def compute_dot_product(x: list[Fraction], y: list[Fraction], column_count: int) -> Fraction:
    decreases(lambda: max(column_count, 0))
    if column_count <= 0:
        return Fraction(0)
    return compute_dot_product(x, y, column_count - 1) + x[column_count - 1] * y[column_count - 1]


@require(
    lambda u, v: (
        len(u) == len(v) and compute_dot_product(u, u, len(u)) == 1 == compute_dot_product(v, v, len(u))
    )
)
@ensure(lambda u, v, result: result == 1 - compute_dot_product(u, v, len(u)))
@modifies()
def compute_half_squared_chord(u: list[Fraction], v: list[Fraction]) -> Fraction:
    key = Fraction(0)
    for column in range(len(u)):
        invariant(
            lambda: (
                key
                == compute_dot_product(u, u, column)
                - 2 * compute_dot_product(u, v, column)
                + compute_dot_product(v, v, column)
            )
        )
        key += (u[column] - v[column]) * (u[column] - v[column])
    return key / 2


def check_haversine(mapping: Callable[[float, float], object] = map_to_sphere) -> Result:
    """Prove the haversine identity for `mapping` over Z3's reals, with axiomatized sine and cosine."""
    start_time = time.perf_counter()

    def encode_sine(angle: str) -> z3.ArithRef:
        return z3.Real(f"sin({angle})")

    def encode_cosine(angle: str) -> z3.ArithRef:
        return z3.Real(f"cos({angle})")

    def encode_haversine(angle: str, other_angle: str) -> z3.ArithRef:
        cosine_product = encode_cosine(angle) * encode_cosine(other_angle)
        return (1 - (cosine_product + encode_sine(angle) * encode_sine(other_angle))) / 2

    symbolic_mapping = FunctionType(
        mapping.__code__, {"math": SimpleNamespace(sin=encode_sine, cos=encode_cosine)}
    )
    key = compute_key(symbolic_mapping("lat1", "lon1"), symbolic_mapping("lat2", "lon2"), Metric(2.0, []))
    latitude_factor = encode_cosine("lat1") * encode_cosine("lat2")
    haversine_formula = encode_haversine("lat1", "lat2") + latitude_factor * encode_haversine("lon1", "lon2")
    axioms = [
        encode_sine(angle) * encode_sine(angle) + encode_cosine(angle) * encode_cosine(angle) == 1
        for angle in ("lat1", "lon1", "lat2", "lon2")
    ]

    def check_formulas(*formulas: z3.BoolRef) -> z3.CheckSatResult:
        solver = z3.SolverFor("QF_NRA")
        solver.set(timeout=_TIMEOUT_MILLISECONDS)
        solver.add(*axioms, *formulas)
        if (result := check_satisfiability(solver)) == z3.unsat:
            report_unsatisfiable(solver.assertions)
        return result

    is_proved = check_formulas() == z3.sat and check_formulas(key != 4 * haversine_formula) == z3.unsat
    return Result(
        "haversine_is_a_chord_in_reals",
        Verdict.PROVED if is_proved else Verdict.UNKNOWN,
        seconds=time.perf_counter() - start_time,
        reason="" if is_proved else "Z3 did not derive key == 4 * haversine_formula from the axioms",
        assumptions=(
            "real arithmetic, without rounding",
            "sin^2 + cos^2 = 1, and hav(a - b) = (1 - cos a cos b - sin a sin b) / 2",
        ),
        obligations=1,
    )


def _check_paths(
    name: str,
    paths: Iterable[tuple[z3.BoolRef, z3.ArithRef]],
    hypotheses: list[z3.BoolRef],
    expected: z3.ArithRef,
) -> Result:
    """Prove that the result of each of `paths` equals `expected` under `hypotheses`."""
    start_time = time.perf_counter()
    goals = [z3.Implies(condition, actual == expected) for condition, actual in paths]
    is_proved = all(is_valid(goal, hypotheses) for goal in goals)
    return Result(
        name,
        Verdict.PROVED if is_proved else Verdict.UNKNOWN,
        seconds=time.perf_counter() - start_time,
        reason="" if is_proved else f"Z3 did not derive result == {expected}",
        assumptions=("real arithmetic, without rounding",),
        obligations=len(goals),
    )


def check_cosine_conversion(
    convert: Callable[[float, int], float] = convert_chord_to_cosine_distance,
) -> Result:
    """Prove that `convert` returns 1 - cosine. A cosine below -1 models a chord that was rounded above 2."""
    chord, cosine, column_count = z3.Reals("chord cosine column_count")
    is_right_angle = z3.Abs(cosine) * 2**52 <= column_count + 8
    return _check_paths(
        "chord_to_cosine_in_reals",
        enumerate_paths(convert, {}, chord, column_count),
        [chord >= 0, chord * chord == 2 * (1 - cosine), column_count >= 0, column_count <= 2**51],
        z3.If(is_right_angle, 1, z3.If(cosine < -1, 2, 1 - cosine)),
    )


def check_angle_conversion(convert: Callable[[float], float] = convert_chord_to_angle) -> Result:
    """Prove that `convert` returns 2 asin(sqrt(h)) for a squared chord of 4h, with `asin` uninterpreted."""
    chord, haversine_root = z3.Reals("chord haversine_root")
    arcsine = z3.Function("asin", z3.RealSort(), z3.RealSort())
    return _check_paths(
        "chord_to_angle_in_reals",
        enumerate_paths(convert, {"asin": arcsine}, chord),
        [chord >= 0, haversine_root >= 0, chord * chord == 4 * haversine_root * haversine_root],
        2 * arcsine(z3.If(haversine_root > 1, 1, haversine_root)),
    )


THEOREMS = [
    Theorem(
        "cosine_directions",
        "The kernel's unit vectors equal those of the specification, in float64.",
        function=normalize_vector,
    ),
    Theorem(
        "cosine_is_a_chord_in_reals",
        "For exact unit vectors, half the squared chord is one minus the cosine. Rounding is not covered.",
        function=compute_half_squared_chord,
    ),
    Theorem(
        "chord_to_cosine_in_reals",
        "The kernel converts that chord to one minus the cosine, or to 1 within its tolerance of a right "
        "angle. Rounding is not covered.",
        check=check_cosine_conversion,
        verdict=Verdict.PROVED,
    ),
    Theorem(
        "haversine_is_a_chord_in_reals",
        "The key between mapped points is four times the haversine formula. Rounding is not covered.",
        check=check_haversine,
        verdict=Verdict.PROVED,
    ),
    Theorem(
        "chord_to_angle_in_reals",
        "The kernel converts that chord to 2 asin(sqrt(haversine formula)). Rounding is not covered.",
        check=check_angle_conversion,
        verdict=Verdict.PROVED,
    ),
    Theorem(
        "filter_ranks_by_true_keys",
        "Rows that pass the matrix-product filter get their exact key. The filter's bound is not covered.",
        function=compute_point_key,
    ),
]
