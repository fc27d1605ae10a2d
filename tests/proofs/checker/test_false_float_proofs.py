"""Float axioms and constant folding that must not contradict the solver's encoding of floats."""

from fractions import Fraction

import pytest
from icontract import ViolationError

from provenn_proofs import Verdict
from provenn_proofs.checker.verifier import Checker


def check_function(function):
    """With `explain`, no bounded check can hide a false proof."""
    return Checker(explain=True).prove(function, has_exact_types=True, timeout=10)


@pytest.mark.parametrize(
    ("operation", "first_operand", "second_operand"),
    [
        ("-x", "math.nan", "get_nan(n)"),
        ("-x", "math.nan", "VALUES[0]"),
        ("x", "-(math.nan if k > 5 else y)", "-get_nan(n)"),
    ],
)
def test_negated_nan_is_no_contradiction(load_module, operation, first_operand, second_operand):
    module = load_module(f"""
    VALUES = [math.nan]

    def get_nan(n):
        return math.nan if n <= 0 else get_nan(n - 1)

    def apply_operation(x, n):
        return {operation} if n <= 0 else apply_operation(x, n - 1)

    def compare_results(k, n, y):
        return 0 if apply_operation({first_operand}, n) < apply_operation({second_operand}, n) else k

    @require(lambda n: n <= 0)
    @ensure(lambda result: result != 987654321)
    def invalid(k: int, n: int, y: float) -> int:
        return compare_results(k, n, y)

    @require(lambda n: n <= 0)
    @ensure(lambda k, result: result == k)
    def valid(k: int, n: int, y: float) -> int:
        return compare_results(k, n, y)
    """)
    assert check_function(module.invalid).verdict is Verdict.UNKNOWN
    assert check_function(module.valid).verdict is Verdict.PROVED
    with pytest.raises(ViolationError):
        module.invalid(987654321, 0, 0.0)


@pytest.mark.parametrize(
    ("hint", "precondition", "argument"),
    [("int", "value == 2**53 + 1", 2**53 + 1), ("Fraction", "3 * value == 1", Fraction(1, 3))],
)
def test_axiom_is_not_quantified_over_reals(load_module, hint, precondition, argument):
    """The induction over `inner` quantifies `x`. For every real `x`, `x + 0.0 == x` makes rounding exact."""
    function = load_module(f"""
    def inner(x, value, n):
        if n <= 0:
            assert float(value) == value or x + 0.0 < x
            return 0
        return inner(-x, value, n - 1)

    def outer(x, value, n, k):
        if k > 0 and n > 5:
            return outer(x, value, n, 0)
        return inner(x, value, n)

    @require(lambda value, n, k: {precondition} and n == 0 and k == 0)
    def f(x: float, value: {hint}, n: int, k: int) -> int:
        return outer(x, value, n, k)
    """).f
    result = check_function(function)
    assert result.verdict is Verdict.UNKNOWN
    assert "outer returns without raising" in result.reason
    with pytest.raises(AssertionError):
        function(1.0, argument, 0, 0)


POWER = """
    @ensure(lambda result: result)
    def f() -> bool:
        return {power} == math.pow({base}, {exponent})
"""
POWER_OPERANDS = [("325178802687", "0.5"), ("25939971328", "2.0"), ("53.60864104192973", "2")]


def format_element(literal):
    return f"np.full(1, {literal})[0]"


@pytest.mark.parametrize(("base", "exponent"), POWER_OPERANDS)
def test_power_of_numpy_integer_and_python_float_is_not_pow(load_module, base, exponent):
    """`np.power` computes these as a root or a product, which glibc's `pow` rounds differently."""
    left, right = (format_element(operand) if operand.isdigit() else operand for operand in (base, exponent))
    source = POWER.format(power=f"{left} ** {right}", base=base, exponent=exponent)
    result = check_function(load_module(source).f)
    assert result.verdict is Verdict.UNKNOWN
    assert "use math.pow" in result.reason


@pytest.mark.parametrize(("base", "exponent"), POWER_OPERANDS)
@pytest.mark.parametrize("power", ["{} ** {}", "math.pow({}, {})", "float({}) ** float({})"])
def test_power_of_numpy_float_is_pow(load_module, power, base, exponent):
    power = power.format(format_element(base), format_element(exponent))
    function = load_module(POWER.format(power=power, base=base, exponent=exponent)).f
    assert check_function(function).verdict is Verdict.PROVED
    assert function()
