"""Programs with a failing call that the checker must not pass."""

import runpy

import numpy as np
import pytest
from icontract import ViolationError

from provenn_proofs import Verdict, prove
from provenn_proofs.checker.verifier import Checker

LARGE_COUNT = """
    @require(lambda n: n >= {minimum})
    @ensure(lambda result: result == {expected})
    def f(n: int) -> int:
        total = 0
        for _ in range(n):
            total += 1
        return total - n
"""


@pytest.mark.parametrize("bound", [None, 3])
def test_integer_bound_that_excludes_every_input_does_not_pass(load_module, bound):
    function = load_module(LARGE_COUNT.format(minimum=1000, expected=1)).f
    result = prove(function, bound, accept="bounded")
    assert not result and "meets the precondition" in result.reason, result
    with pytest.raises(ViolationError):
        function(1000)


def test_integer_bound_that_admits_an_input_passes(load_module):
    assert prove(load_module(LARGE_COUNT.format(minimum=3, expected=0)).f, 3).verdict is Verdict.BOUNDED


@pytest.mark.parametrize("comparison", ["(a[0], 1) < (5.0, 1)", "list(a) <= [5.0]"])
def test_order_of_sequences_of_numpy_scalars_is_a_numpy_bool(load_module, comparison):
    function = load_module(f"""
        @require(lambda a: len(a) == 1 and a[0] < 5.0)
        @ensure(lambda result: result is True)
        def f(a: np.ndarray) -> bool:
            return {comparison}
    """).f
    assert prove(function).verdict is Verdict.REFUTED
    with pytest.raises(ViolationError):
        function(np.zeros(1))


@pytest.mark.parametrize("expression", ["range(n) if n > 5 else range(3)", "range(0, 10**30, n % 2 + 1)"])
def test_length_of_range_must_fit_in_a_machine_integer(load_module, expression):
    function = load_module(f"""
        @ensure(lambda result: result >= 0)
        def f(n: int) -> int:
            return len({expression}) if n == 2**70 else 0
    """).f
    assert prove(function).verdict is Verdict.REFUTED
    with pytest.raises(OverflowError):
        function(2**70)


def test_write_to_array_argument_lists_writability_as_assumption(load_module):
    function = load_module("""
        @require(lambda target: len(target) > 0)
        def f(target: np.ndarray, source: np.ndarray) -> None:
            target[0] = len(source)
    """).f
    assert [each for each in prove(function).assumptions if "writable" in each] == [
        "target is writable, and its elements do not overlap"
    ]
    with pytest.raises(ValueError, match="read-only"):
        function(np.broadcast_to(0.0, 2), np.zeros(1))


@pytest.mark.parametrize(
    "statement",
    ["import os as LIMIT", "class LIMIT: pass", "[LIMIT := 1 for _ in ()]", "async def LIMIT(): pass"],
)
def test_unreachable_binding_makes_name_local(load_module, statement):
    function = load_module(f"""
        LIMIT = 3

        @ensure(lambda result: result == 3)
        def f(x: float) -> int:
            return LIMIT
            {statement}
    """).f
    assert Checker().prove(function, has_exact_types=True).verdict is Verdict.REFUTED
    with pytest.raises(UnboundLocalError):
        function(0.0)


@pytest.mark.usefixtures("disable_search")
def test_unreachable_nonlocal_is_unsupported(load_module):
    function = load_module("""
        @ensure(lambda result: result == 0)
        def f() -> int:
            total = 0

            def assign_total():
                if False:
                    nonlocal total
                total = 1

            assign_total()
            return total
    """).f
    assert prove(function).verdict is Verdict.UNSUPPORTED
    with pytest.raises(ViolationError):
        function()


def test_mangled_name_is_unsupported(load_module):
    function = load_module("""
        __LIMIT = 3

        class Owner:
            @ensure(lambda result: result == 3)
            def f() -> int:
                return __LIMIT
    """).Owner.f
    assert prove(function).verdict is Verdict.UNSUPPORTED
    with pytest.raises(NameError):
        function()


@pytest.mark.usefixtures("disable_search")
def test_overridden_signature_is_unsupported(load_module):
    function = load_module("""
        import inspect

        def get_first(first, second):
            return first

        get_first.__signature__ = inspect.signature(lambda second, first: None)

        @ensure(lambda result: result == 2)
        def f() -> int:
            return get_first(1, 2)
    """).f
    assert prove(function).verdict is Verdict.UNSUPPORTED
    with pytest.raises(ViolationError):
        function()


@pytest.mark.parametrize("condition", ["lambda _KWARGS=0: _KWARGS == 0", "lambda OLD, x: OLD.__class__ == x"])
@pytest.mark.usefixtures("disable_search")
def test_name_that_icontract_binds_itself_is_unsupported(load_module, condition):
    function = load_module(f"""
        @snapshot(lambda x: x, name="__class__")
        @ensure({condition})
        def f(x: int) -> None:
            pass
    """).f
    assert prove(function).verdict is Verdict.UNSUPPORTED
    with pytest.raises(ViolationError):
        function(1)


def test_edit_after_import_is_noticed_in_function_with_assertion(tmp_path):
    path = tmp_path / "edited.py"
    path.write_text("def f():\n    assert 1 + 1 == 30\n", encoding="utf-8")
    function = runpy.run_path(str(path))["f"]
    path.write_text("def f():\n    assert 1 + 1 == 2\n", encoding="utf-8")
    assert "has changed since it was imported" in prove(function).reason
    with pytest.raises(AssertionError):
        function()
