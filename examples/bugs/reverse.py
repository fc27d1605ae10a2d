"""Planted bug: the result is wrong only if `source` and `target` are the same list."""

from icontract import ensure, require, snapshot


@require(lambda source, target: len(source) == len(target))
@snapshot(lambda source: source[:], name="source")
@ensure(lambda target, OLD: target == OLD.source[::-1])
def reverse(source: list[int], target: list[int]) -> None:
    for i in range((len(source) + 1) // 2):
        target[i] = source[-1 - i]
        target[-1 - i] = source[i]
