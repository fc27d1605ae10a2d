"""Restores a min-heap whose root was replaced. Two invariants are stated, and the others are inferred."""

from icontract import ensure, require, snapshot

from provenn_spec import invariant


@snapshot(lambda heap: heap[:], name="heap")
@require(lambda heap: all(heap[(k - 1) // 2] <= heap[k] for k in range(3, len(heap))))
@ensure(lambda heap: all(heap[(k - 1) // 2] <= heap[k] for k in range(1, len(heap))))
@ensure(lambda heap, OLD: sorted(heap) == sorted(OLD.heap))
def sift_down(heap: list[int]) -> None:
    node = 0
    while 2 * node + 1 < len(heap):
        invariant(
            lambda: all(heap[(k - 1) // 2] <= heap[k] for k in range(1, len(heap)) if (k - 1) // 2 != node)
        )
        invariant(
            lambda: (
                node == 0
                or all(heap[(node - 1) // 2] <= heap[k] for k in range(1, len(heap)) if (k - 1) // 2 == node)
            )
        )
        child = 2 * node + 1
        if child + 1 < len(heap) and heap[child + 1] < heap[child]:
            child += 1
        if heap[node] <= heap[child]:
            break
        heap[node], heap[child] = heap[child], heap[node]
        node = child
