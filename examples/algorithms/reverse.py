"""Copy `source` in reverse order into `target`, which may alias it."""

from icontract import ensure, require, snapshot

from provenn_spec import ghost, invariant


@require(lambda source, target: len(source) == len(target))
@snapshot(lambda source: source[:], name="source")
@ensure(lambda target, OLD: target == OLD.source[::-1])
def reverse(source: list[int], target: list[int]) -> None:
    original = ghost(lambda: source[:])
    for i in range((len(source) + 1) // 2):
        invariant(lambda: all(source[j] == original[j] for j in range(i, len(source) - i)))
        invariant(
            lambda: all(
                target[j] == original[-1 - j] for j in range(len(source)) if not i <= j < len(source) - i
            )
        )
        target[i], target[-1 - i] = source[-1 - i], source[i]
