"""Check that a tuple equals its reverse."""

from icontract import ensure

from provenn_spec import invariant


@ensure(lambda items, result: result == (items == items[::-1]))
def palindrome(items: tuple[int, ...]) -> bool:
    for i in range(len(items) // 2):
        invariant(lambda: all(items[j] == items[-1 - j] for j in range(i)))
        if items[i] != items[-1 - i]:
            return False
    return True
