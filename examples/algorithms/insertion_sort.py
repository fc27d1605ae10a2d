"""Insertion sort, in place."""

from icontract import ensure, snapshot

from provenn_spec import ghost, invariant


@snapshot(lambda items: items[:], name="items")
@ensure(lambda items: all(items[i] <= items[j] for j in range(len(items)) for i in range(j)))
@ensure(lambda items, OLD: sorted(items) == sorted(OLD.items))
def insertion_sort(items: list[int]) -> None:
    original = ghost(lambda: items[:])
    for end in range(len(items)):
        invariant(lambda: sorted(items) == sorted(original))
        invariant(lambda: all(items[i] <= items[j] for j in range(end) for i in range(j)))
        for index in range(end, 0, -1):
            invariant(lambda: sorted(items) == sorted(original))
            invariant(
                lambda: all(items[i] <= items[j] for j in range(end + 1) for i in range(j) if j != index)
            )
            if items[index - 1] <= items[index]:
                break
            items[index - 1], items[index] = items[index], items[index - 1]
