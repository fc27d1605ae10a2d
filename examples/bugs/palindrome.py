"""Planted bug: `items[-0]` is the first element."""

from icontract import ensure


@ensure(lambda items, result: result == (items == items[::-1]))
def palindrome(items: tuple[int, ...]) -> bool:
    return all(items[i] == items[-i] for i in range(len(items) // 2))
