"""Selection sort, in place, with a helper that has its own contract."""

from icontract import ensure, require, snapshot

from provenn_spec import ghost, invariant


@require(lambda items, start: 0 <= start < len(items))
@ensure(lambda items, start, result: start <= result < len(items))
@ensure(lambda items, start, result: all(items[result] <= item for item in items[start:]))
def place_of_least(items: list[int], start: int) -> int:
    best = start
    for place in range(start + 1, len(items)):
        if items[place] < items[best]:
            best = place
    return best


@snapshot(lambda items: items[:], name="items")
@ensure(lambda items: all(items[i] <= items[j] for j in range(len(items)) for i in range(j)))
@ensure(lambda items, OLD: sorted(items) == sorted(OLD.items))
def selection_sort(items: list[int]) -> None:
    before = ghost(lambda: items[:])
    for done in range(len(items)):
        invariant(lambda: all(items[i] <= items[j] for i in range(done) for j in range(i, len(items))))
        invariant(lambda: sorted(items) == sorted(before))
        least = place_of_least(items, done)
        items[done], items[least] = items[least], items[done]
