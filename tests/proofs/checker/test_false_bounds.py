"""A bounded result states every limit that excluded an input."""

import pytest

from provenn_proofs import Verdict, prove


def test_scope_states_lower_limit_of_sized_integer(load_module):
    function = load_module("""
        @ensure(lambda result: result != -5)
        def f(items: list[int], n: int) -> int:
            return n
    """).f
    result = prove(function, 2, sizes={"items": 1, "n": 3})
    assert (result.verdict, result.scope) == (Verdict.BOUNDED, "sizes up to 2; items up to 1; n within ±3")
    with pytest.raises(AssertionError):
        function([], -5)
