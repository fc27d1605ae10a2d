"""Each verdict, and the programs for which an unsound checker would return `proved`."""

import math
import runpy
from pathlib import Path

import numpy as np
import pytest

from provenn_proofs import Verdict, prove
from provenn_proofs.checker.verifier import Checker


def build_source(signature, body, ensure=None, require=None, prelude=""):
    names = ", ".join(part.split(":")[0].split()[-1] for part in signature.split(";"))
    lines = [prelude] + [f"@require(lambda {names}: {require})"] * bool(require)
    lines += [f"@ensure(lambda {names}, result: {ensure})"] * bool(ensure)
    parameters, _, return_hint = signature.replace(";", ",").partition("->")
    lines.append(f"def f({parameters}){' -> ' + return_hint if return_hint else ''}:")
    return "\n".join(lines + [f"    {line}" for line in body.splitlines()]) + "\n"


SUM_LOOP = "s = 0\nfor x in xs:\n    s += x\nreturn s"
PROVED = {
    "floor division": build_source("a: int; b: int", "return a % b", "b < result <= 0", "b < 0"),
    "monotone rounding": build_source("x: float", "return x + 1.0", "result >= float(x)", "x == x"),
    "bit-precise float": build_source("x: float", "return x * 2.0", "result == float(x) + x", "x == x"),
    "exact fraction": build_source("x: Fraction", "return x / 3", "result * 3 == x"),
    "prefix of a sum": build_source("xs: list[int]", SUM_LOOP, "result == sum(xs)"),
    "negative index": build_source("xs: list[int]", "return xs[-1]", "result == xs[len(xs) - 1]", "xs"),
    "optional result": build_source(
        "xs: list[int]", "return xs[0] if xs else None", "(result is None) == (not xs)"
    ),
    "sorted": build_source("xs: list[int]", "return sorted(xs)", "all(result[0] <= x for x in xs)"),
    "filter": build_source(
        "xs: list[int]", "return [x for x in xs if x > 0]", "all(x > 0 and x in xs for x in result)"
    ),
    "recursion": build_source(
        "n: int -> int", "return 1 if n == 0 else n * f(n - 1)", "result >= 1", "n >= 0"
    ),
    "matrix": build_source(
        "a: np.ndarray", "return a[0, -1]", "result == result", "a.size and not np.isnan(a[0, -1])"
    ),
    "int that becomes a float": build_source(
        "xs: list[float]", SUM_LOOP, "result >= 0", "all(0 <= x <= 1 for x in xs)"
    ),
    "None at first": build_source(
        "xs: list[int]",
        "best = None\nfor x in xs:\n    if best is None or x > best:\n        best = x\nreturn best",
        "result is not None and result == max(xs)",
        "xs",
    ),
    "delete": build_source(
        "xs: list[int]", "n = len(xs)\ndel xs[0]\nreturn n", "len(xs) == result - 1", "xs"
    ),
    "sort in reverse": build_source("xs: list[int]", "xs.sort(reverse=True)", "xs[0] >= xs[-1]", "xs"),
    "extend": build_source(
        "n: int", "out = []\nout.extend(i for i in range(n))\nreturn out", "len(result) >= n"
    ),
    "isinstance": build_source(
        "n: int | None", "return isinstance(n, int)", "(result is True) == (n is not None)"
    ),
    "zeros_like": build_source(
        "a: np.ndarray", "b = np.zeros_like(a)\nb[:] = 2\nreturn b[0]", "result == 2", "a.size"
    ),
    "kernel": build_source(
        "a: Int32s", "for i in range(len(a)):\n    a[i] = 7", "all(a[i] == 7 for i in range(len(a)))"
    ),
}
REFUTED = {
    "absorption": build_source("x: float", "return x + 1.0", "result > x", "math.isfinite(x)"),
    "int for a float": build_source("x: float", "return x + 1.0", "result >= x", "x == x"),
    "nan": build_source("x: float", "return abs(x)", "result >= 0"),
    "association": build_source("x: float", "return (x + 0.1) - 0.1", "result == x", "0.0 <= x <= 1.0"),
    "nan in max": build_source("xs: list[float]", "return max(xs)", "all(result >= x for x in xs)", "xs"),
    "int too large": build_source("n: int", "return float(n)", "result == result"),
    "int and float": build_source("n: int", "return float(n)", "result == n", "0 <= n < 2**60"),
    "division by zero": build_source("a: int; b: int", "return a // b", "True"),
    "truncation": build_source("a: int", "return a // 2", "abs(result) * 2 <= abs(a)"),
    "index": build_source("xs: list[int]; i: int", "return xs[i]", "True", "i < len(xs)"),
    "same list": build_source("a: list[int]; b: list[int]", "a[0] = 1\nb[0] = 2", "a[0] == 1", "a and b"),
    "same row": build_source(
        "g: list[list[int]]", "g[0][0] = 1\ng[1][0] = 2", "g[0][0] == 1", "len(g) == 2 and g[0] and g[1]"
    ),
    "repeated row": build_source("n: int", "g = [[0]] * 2\ng[0][0] = n\nreturn g[1][0]", "result == 0"),
    "a name that the checker uses": build_source(
        "probe: int; k: int", "return [5, 6][k]", "result == 5", "probe == 0 and 0 <= k <= 1"
    ),
    "unbound": build_source("n: int", "if n > 0:\n    m = n\nreturn m", "True"),
    "infinite loop": build_source("n: int", "while n != 5:\n    n = n * 0\nreturn n", "result == 5"),
    "infinite recursion": build_source("n: int -> int", "return f(n)", "result == 1 and result == 2"),
    "raise": build_source("n: int", "if n == 3:\n    raise ValueError(n)", "True"),
    "false invariant": build_source(
        "n: int",
        "s = 0\nfor i in range(n):\n    invariant(lambda: False)\n    s += 1\nreturn s",
        "result == 0",
    ),
    "raising postcondition": build_source("xs: list[int]", "return 0", "xs[0] == xs[0]"),
    "view": build_source(
        "a: np.ndarray", "b = a[1:]\na[1] = 5.0\nreturn b[0]", "result != 5.0", "len(a) == 2 and a[1] == 0"
    ),
    "wrapping": build_source("a: NDArray[np.int64]", "return a[0] + 1", "True", "len(a) == 1"),
    "broken callee": build_source(
        "n: int",
        "return g(n)",
        "result > n",
        prelude="@ensure(lambda n, result: result > n)\ndef g(n: int) -> int:\n    return n",
    ),
    "callee's precondition": build_source(
        "n: int",
        "return g(n)",
        "True",
        prelude="@require(lambda n: n > 0)\n@ensure(lambda result: True)\n"
        "def g(n: int) -> int:\n    return n",
    ),
    "callee returns its argument": build_source(
        "xs: list[int]",
        "xs[0] = 0\ng(xs)[0] = 1",
        "xs[0] == 0",
        "xs",
        prelude="@ensure(lambda xs, result: result == xs)\ndef g(xs: list[int]) -> list[int]:\n    return xs",
    ),
}
# Each is false only above the sizes of the bounded fallback, so only an unsound induction could prove it.
SMALL_INPUT_GUARD = "len(xs) < 20 or "
NOT_PROVED = {
    "bug above the bound": build_source(
        "xs: list[int]", SUM_LOOP + " + (len(xs) == 50)", "result == sum(xs)"
    ),
    "write through a second name": build_source(
        "xs: list[int]",
        "ys = xs\nxs.append(0)\nfor i in range(len(xs)):\n    ys[i] = 1",
        SMALL_INPUT_GUARD + "xs[-1] == 0",
    ),
    "swapped names": build_source(
        "xs: list[int]",
        "a, b = [0], [1]\nc = a\nfor x in xs:\n    a, b = b, a\na[0] = 9\nreturn c[0]",
        SMALL_INPUT_GUARD + "result == 0",
    ),
    "write in a helper": build_source(
        "xs: list[int]",
        "ys = [0]\nfor x in xs:\n    g(ys)\nreturn ys[0]",
        SMALL_INPUT_GUARD + "result == 0",
        prelude="def g(ys):\n    ys[0] += 1",
    ),
    "assignment before continue": build_source(
        "xs: list[int]",
        "s = 0\nfor x in xs:\n    if x:\n        s = 1\n        if x > 0:\n            continue\n"
        "        return 0\nreturn s",
        SMALL_INPUT_GUARD + "result == 0",
    ),
    "inconsistent definition": build_source(
        "xs: list[int]",
        "claim(lambda: g(0) == g(0) + 1)\nreturn 0",
        SMALL_INPUT_GUARD + "result == 1",
        prelude="def g(n: int) -> int:\n    return g(n) + 1",
    ),
    "circular lemma": build_source(
        "xs: list[int]",
        "ghost(lambda: g(0))\nreturn 0",
        SMALL_INPUT_GUARD + "result == 1",
        prelude="@ensure(lambda n: n != n)\ndef g(n: int) -> None:\n    ghost(lambda: g(n))",
    ),
    "type changes late": build_source(
        "xs: list[int]",
        "v = 0\nfor i in range(len(xs)):\n    if i == 30:\n        v = None\nreturn v",
        "result == 0",
    ),
    "splice into an empty list": build_source(
        "xs: list[int]; k: int", "out = []\nfor x in xs:\n    out[k:k] = [x]\nreturn out", "len(result) < 20"
    ),
    "lemma whose precondition raises": build_source(
        "xs: list[int]",
        "ghost(lambda: g(xs, len(xs)))\nreturn 0",
        SMALL_INPUT_GUARD + "result == 1",
        prelude="@require(lambda a, i: a[i] == a[i])\n@ensure(lambda a, i: i < len(a))\n"
        "def g(a: list[int], i: int) -> None:\n    pass",
    ),
    "recursive callee's precondition": build_source(
        "n: int",
        "return g(n)",
        "True",
        prelude="@require(lambda n: n >= 0)\ndef g(n: int) -> int:\n    return 0 if n <= 0 else g(n - 1)",
    ),
    "ranking function with an unbound name": build_source(
        "n: int", "while (x := n) < 0 and x < 5:\n    pass", "True"
    ),
    "NumPy's bool is inverted": build_source("x: float", "return ~np.isnan(x)", "result < 0"),
    "NumPy's bool wraps": build_source(
        "a: np.ndarray; n: int", "return (a[0] > 0) * n * 2", "True", "len(a) == 1"
    ),
    "mask beyond int64": build_source(
        "a: NDArray[np.int64]", "return a[0] & (2**64 - 1)", "True", "len(a) == 1"
    ),
    "lambda binds late": build_source("n: int", "return [lambda: i for i in range(2)][0]()", "result == 0"),
    "empty sum is an int": build_source(
        "xs: list[Fraction]",
        "return (sum(xs) + 1) / 3",
        "result * 3 == sum(xs) + 1 and (xs or result == Fraction(1, 3))",
    ),
    "missing field": build_source("p: tuple[int, int]", "return p.z", "True"),
    "prefix longer than the list": build_source(
        "xs: list[int]; ys: list[int]",
        "for i in range(len(xs) + len(ys)):\n    pass\nreturn 0",
        "len([x for x in xs if x > 0]) >= 0 and len(ys) < 20",
    ),
    "definition that raises": build_source(
        "xs: list[int]",
        "return g(19 - len(xs)) if len(xs) < 20 else 0",
        "len(xs) != 20",
        prelude="def g(n: int) -> int:\n    if n < 0:\n        raise ValueError\n"
        "    return n and g(n // 2) + 1",
    ),
    "NaN through a lemma": build_source(
        "x: float",
        "ghost(lambda: g([x]))\nreturn x",
        "result == result",
        prelude="@ensure(lambda a, result: result == a)\n"
        "def g(a: list[float]) -> list[float]:\n    return a[:]",
    ),
    "false claim": build_source(
        "xs: list[int]", "claim(lambda: len(xs) < 20)\nreturn 0", SMALL_INPUT_GUARD + "result == 1"
    ),
    "loop that may not terminate": build_source(
        "n: int", "while n > 1000:\n    n += 1\nreturn n", "result <= 1000"
    ),
    "kernel overflow": build_source("a: Ints", "return a[0] + 1", "True", "len(a) > 0"),
    "narrow store": build_source("a: Int32s; n: int", "a[0] = n", "True", "len(a) > 0"),
    "negative kernel index": build_source(
        "a: Floats; i: int", "return a[i]", "True", "-len(a) <= i < len(a)"
    ),
}
UNSUPPORTED = {
    "a `try` statement": build_source("n: int", "try:\n    return 1\nfinally:\n    pass", "result == 1"),
    "ghost value `g` reaches real code": build_source("n: int", "g = ghost(lambda: n)\nreturn g", "True"),
    "the type str": build_source("s: str", "return 1", "result == 1"),
    "an iterator that is stored": build_source("xs: list[int]", "z = zip(xs, xs)\nreturn 1", "result == 1"),
    "decorator": "import functools\n@functools.cache" + build_source("n: int", "return n", "result == n"),
    "has its own `__lt__`": build_source(
        "a: Job; b: Job",
        "return min(a, b)",
        "result.cost <= a.cost",
        prelude="class Job(NamedTuple):\n    cost: int\n    def __lt__(self, other):\n        return True",
    ),
    "may read the list": build_source("xs: list[int]", "xs.extend(x for x in [1, 1] if x not in xs)", "True"),
    "before its own `for`": build_source("xs: list[int]", "return [0 for y in [1] for xs in xs]", "True"),
    "inside a contract": build_source("xs: list[int]", "return 0", "xs.append(1) is None"),
}
VACUOUS = {
    "contradiction": build_source("n: int", "return n", "False", "0 < n < 1"),
    "quantified contradiction": build_source(
        "xs: list[int]", "return 0", "False", "xs and all(x != x for x in xs)"
    ),
    "float contradiction": build_source("x: float", "return x", "False", "x + 1.0 < x"),
    "no contract": build_source("n: int", "return n"),
}


@pytest.mark.parametrize("name", PROVED)
def test_valid_contract_is_proved(load_module, name):
    result = prove(load_module(PROVED[name]).f)
    assert result.verdict is Verdict.PROVED and not result.reason, result


@pytest.mark.parametrize("name", REFUTED)
def test_counterexample_fails_when_executed(load_module, name):
    module = load_module(REFUTED[name])
    result = prove(module.f)
    assert result.verdict is Verdict.REFUTED, result
    assert not prove(module.f, explain=True)
    if name != "infinite loop":
        with (
            pytest.raises(
                (AssertionError, ArithmeticError, LookupError, NameError, RecursionError, ValueError)
            ),
            np.errstate(over="raise"),
        ):
            exec(result.counterexample, {**vars(module), "math": math})


@pytest.mark.parametrize("name", NOT_PROVED)
def test_invalid_contract_is_not_proved(load_module, name):
    module = load_module(NOT_PROVED[name])
    result = prove(module.f, explain=True)
    assert result.verdict is Verdict.UNKNOWN and f"{Path(module.__file__).name}:" in result.reason, result


@pytest.mark.parametrize("construct", UNSUPPORTED)
@pytest.mark.usefixtures("disable_search")
def test_unsupported_reason_names_construct_and_file(load_module, construct):
    module = load_module(UNSUPPORTED[construct])
    result = prove(module.f)
    assert result.verdict is Verdict.UNSUPPORTED
    assert construct in result.reason and f"{Path(module.__file__).name}:" in result.reason


@pytest.mark.parametrize("name", VACUOUS)
def test_unsatisfiable_or_missing_contract_is_vacuous(load_module, name):
    function = load_module(VACUOUS[name]).f
    assert prove(function).verdict is prove(function, bound=3).verdict is Verdict.VACUOUS


def test_fallback_reports_failed_obligation(load_module):
    module = load_module(NOT_PROVED["bug above the bound"])
    result = prove(module.f)
    assert (result.verdict, result.bound, bool(result)) == (Verdict.BOUNDED, 6, False)
    site = f"{Path(module.__file__).name}:12"
    assert f"{site}: postcondition not proved, in `result == sum(xs)`" in result.reason


def test_counterexample_is_minimal(load_module):
    result = prove(load_module(build_source("xs: list[int]", "return len(xs)", "result < 3 or xs[1] < 2")).f)
    assert result.counterexample == "f([0, 2, 0])"


def test_scope_lists_bounded_integers(load_module):
    result = prove(
        load_module(build_source("n: int; m: int", "for i in range(n):\n    m += 1", "True")).f, bound=3
    )
    assert (result.verdict, result.scope) == (Verdict.BOUNDED, "sizes up to 3; n within ±3")


def test_float_sum_matches_cpython(load_module):
    values = [1e100, 1.0, -1e100]
    source = build_source(
        "x: float", "return sum([1e100, x, -1e100])", f"result == {sum(values)}", "x == 1.0"
    )
    assert prove(load_module(source).f)


def test_timeout_returns_unknown(load_module):
    assert prove(load_module(PROVED["prefix of a sum"]).f, timeout=0).verdict is Verdict.UNKNOWN


def test_assertion_message_includes_counterexample(load_module):
    with pytest.raises(AssertionError, match=r"f\(float\('nan'\)\)"):
        assert prove(load_module(REFUTED["nan"]).f)


@pytest.mark.parametrize(("body", "verdict"), [("a[0] = 1", Verdict.BOUNDED), ("a[0] = 2", Verdict.REFUTED)])
def test_modular_check_verifies_callee_contract(load_module, body, verdict):
    callee = (
        f"@require(lambda a: len(a) > 0)\n@ensure(lambda a: a[0] == 1)\ndef g(a: Ints) -> None:\n    {body}"
    )
    module = load_module(build_source("a: Ints", "g(a)", "a[0] == 1", "len(a) > 0", prelude=callee))
    assert prove(module.f, bound=2, modular=[module.g]).verdict is verdict


def test_source_modified_after_import_is_unsupported(tmp_path):
    path = tmp_path / "edited.py"
    source = "from icontract import ensure\n" + build_source("n: int", "return n - 1", "result > n")
    path.write_text(source)
    function = runpy.run_path(str(path))["f"]
    path.write_text(source.replace("n - 1", "n + 1"))
    result = prove(function)
    assert result.verdict is Verdict.UNSUPPORTED and "has changed" in result.reason


def test_exported_obligations_are_unsatisfiable(load_module):
    import z3

    scripts = []
    assert Checker(on_obligation=scripts.append).prove(load_module(PROVED["kernel"]).f)
    assert len(scripts) >= 2
    for script in scripts:
        solver = z3.Solver()
        solver.from_string(script)
        assert solver.check() == z3.unsat


def test_long_loop_is_not_refuted(load_module):
    source = """
        @ensure(lambda result: result >= 0)
        def f(flag: bool) -> int:
            i = 0
            while i < 1_000_000:
                i += 1
            return i
    """
    result = prove(load_module(source).f, 1)
    assert result.verdict is Verdict.UNKNOWN and "cut off" in result.reason
