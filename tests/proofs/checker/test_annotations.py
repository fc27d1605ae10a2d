"""Annotations that raise in debug mode and prevent `proved`, although the function itself is correct.

In an invariant, an index out of range and a division by zero give an unspecified value instead.
"""

import pytest

from provenn_proofs import Verdict, prove
from provenn_spec.annotations import enforce_annotations

SOURCE = """
    @ensure(lambda xs, result: result == len(xs))
    def f(xs: list[int]) -> int:
        count = 0
        for index in range(len(xs)):
            invariant(lambda: count == index)
            {annotation}
            count += 1
        return count
"""


@pytest.mark.parametrize(
    "annotation",
    [
        "invariant(lambda: max(xs[:index]) == max(xs[:index]))",
        "claim(lambda: 1 // index == 1 // index)",
        "claim(lambda: xs[index + 1] == xs[index + 1])",
        "ghost(lambda: xs[index + 1])",
    ],
)
def test_raising_annotation_is_not_proved(load_module, annotation):
    function = load_module(SOURCE.format(annotation=annotation)).f
    with enforce_annotations(), pytest.raises((AssertionError, IndexError, ValueError, ZeroDivisionError)):
        function([0])
    assert not prove(function, explain=True)


@pytest.mark.parametrize(
    "annotation",
    [
        "invariant(lambda: index == 0 or max(xs[:index]) == max(xs[:index]))",
        "invariant(lambda: all(xs[k] == xs[k] for k in range(index)))",
        "claim(lambda: xs[index] == xs[index])",
    ],
)
def test_defined_annotation_is_proved(load_module, annotation):
    assert (result := prove(load_module(SOURCE.format(annotation=annotation)).f)).verdict is Verdict.PROVED, (
        result
    )
