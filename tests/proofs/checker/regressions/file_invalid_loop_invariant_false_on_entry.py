"""The function is correct, but its stated invariant is false on entry.
Failing call: target([0]) with annotations enforced raises AnnotationError."""

from icontract import ensure

from provenn_spec import invariant
from provenn_spec.annotations import enforce_annotations


@ensure(lambda items, result: result == len(items))
def target(items: list[int]) -> int:
    count = 0
    for index in range(len(items)):
        invariant(lambda: count == index + 1)
        count += 1
    return count


if __name__ == "__main__":
    with enforce_annotations():
        target([0])
