"""Witnesses, subtypes, uninitialized memory and aliasing, and the assumptions that a result lists."""

import pytest

from provenn_proofs import Verdict, prove

PERFECT_NUMBER = """
    @require(lambda n: n > 1000 and sum(k for k in range(1, n) if n % k == 0) == n)
    @ensure(lambda result: result > 1000)
    def f(n: int, offset: bool = False) -> int:
        return n + offset
"""
WRITE_BOTH = """
    {decorator}
    @require(lambda first, second: len(first) > 0 and len(second) > 0)
    @ensure(lambda first: first[0] == 1)
    def f(first: Ints, second: Ints) -> None:
        first[0] = 1
        second[0] = 2

    @require(lambda a, b: len(a) > 0 and len(b) > 0)
    @unaliased
    def pass_twice(a: Ints, b: Ints) -> None:
        f(a, a)

    @require(lambda a, b: len(a) > 0 and len(b) > 0)
    @unaliased
    def pass_both(a: Ints, b: Ints) -> None:
        f(a, b)
"""
FILL_PREFIX = """
    @require(lambda n: 2 <= n <= 1000)
    @ensure(lambda result: True)
    def f(n: int) -> float:
        values = np.empty(n)
        for index in range({stop}):
            values[index] = 1.0
        return values[n - 1]
"""


@pytest.mark.parametrize("examples", [None, [(1001,)], [(6,)]])
def test_proof_without_witness_is_unknown(load_module, examples):
    result = prove(load_module(PERFECT_NUMBER).f, examples=examples)
    assert result.verdict is Verdict.UNKNOWN and "`examples`" in result.reason, result


@pytest.mark.parametrize("examples", [[(8128,)], [{"n": 8128}], [(6,), (8128, True)]])
def test_example_serves_as_witness(load_module, examples):
    assert prove(load_module(PERFECT_NUMBER).f, examples=examples).verdict is Verdict.PROVED


def test_example_must_match_signature(load_module):
    with pytest.raises(ValueError, match="examples"):
        prove(load_module(PERFECT_NUMBER).f, examples=[{"m": 8128}])


@pytest.mark.parametrize("precondition", ["len(xs) == 100", "len(xs) > 9 and xs[7] == 123456"])
def test_solver_finds_witness_that_sampling_misses(load_module, precondition):
    module = load_module(f"""
        @require(lambda xs: {precondition})
        @ensure(lambda result: result > 9)
        def f(xs: list[int]) -> int:
            return len(xs)
    """)
    assert prove(module.f).verdict is Verdict.PROVED


@pytest.mark.parametrize("bound", [None, 2])
@pytest.mark.parametrize(
    ("hint", "condition"),
    [
        ("int", "not isinstance(x, bool)"),
        ("float", "isinstance(x, float)"),
        ("list[float]", "all(isinstance(item, float) for item in x)"),
        ("tuple[int, float]", "isinstance(x[1], float)"),
        ("float | None", "x is None or isinstance(x, float)"),
        ("Sequence[int]", "isinstance(x, list)"),
    ],
)
def test_subtype_of_hint_refutes(load_module, hint, condition, bound):
    module = load_module(f"""
        @ensure(lambda result: result)
        def f(x: {hint}) -> bool:
            return {condition}
    """)
    result = prove(module.f, bound)
    assert result.verdict is Verdict.REFUTED, result
    with pytest.raises(AssertionError):
        exec(result.counterexample, vars(module))


def test_read_of_initialized_element_is_proved(load_module):
    assert (result := prove(load_module(FILL_PREFIX.format(stop="n")).f)).verdict is Verdict.PROVED, result


@pytest.mark.parametrize("bound", [None, 3])
def test_read_of_uninitialized_element_fails(load_module, bound):
    result = prove(load_module(FILL_PREFIX.format(stop="n - 1")).f, bound, accept="bounded")
    assert not result and "initialized" in result.reason and "`values[n - 1]`" in result.reason, result


def test_kernel_arrays_may_alias(load_module):
    result = prove(load_module(WRITE_BOTH.format(decorator="")).f)
    assert result.counterexample == "shared = [0]; f(shared, shared)"


def test_unaliased_is_precondition(load_module):
    module = load_module(WRITE_BOTH.format(decorator="@unaliased"))
    assert prove(module.f).verdict is prove(module.pass_both).verdict is Verdict.PROVED
    assert prove(module.pass_twice).verdict is Verdict.REFUTED


@pytest.mark.parametrize(
    ("parameters", "expression", "expected_texts"),
    [
        ("x: bool", "x or not x", []),
        ("x: Fraction", "x + 1 > x", []),
        ("x: int", "x + 1 > x", ["a bool for an int"]),
        ("x: Sequence[bool]", "len(x) >= 0", ["x is a list or a tuple"]),
        ("x: float", "not float(x) + 1.0 < float(x)", ["an int for a float", "rounding axioms"]),
        ("x: np.ndarray", "len(x) >= 0", ["x is a 1-D array"]),
        ("x: np.ndarray, y: np.ndarray", "len(x) + len(y) >= 0", ["x is a", "y is a", "share no memory"]),
        ("x: Ints, y: Ints", "len(x) >= 0", []),
    ],
)
def test_result_lists_only_assumptions_that_apply(load_module, parameters, expression, expected_texts):
    module = load_module(f"""
        @ensure(lambda result: result)
        def f({parameters}) -> bool:
            return {expression}
    """)
    result = prove(module.f)
    assert result.verdict is Verdict.PROVED, result
    assert len(result.assumptions) == len(expected_texts), result.assumptions
    assert all(text in "\n".join(result.assumptions) for text in expected_texts), result.assumptions


def test_caller_inherits_assumption_of_callee(load_module):
    module = load_module("""
        @require(lambda n: n >= 0)
        @ensure(lambda result: result == 0)
        def count_down(n: int) -> int:
            return count_down(n - 1) if n else 0

        @ensure(lambda result: result == 0)
        def f(xs: list[bool]) -> int:
            return count_down(len(xs))
    """)
    result = prove(module.f)
    assert result.verdict is Verdict.PROVED and any("recursion" in each for each in result.assumptions)
