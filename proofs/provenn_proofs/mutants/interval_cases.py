"""Cases for the interval kernels. Their expected results are those of the unmutated kernels."""

import copy
import math
import random
import sys
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from itertools import product

from provenn.kernels.intervals import decision_trees, lattice, layers, relaxation, transformers
from provenn_proofs.mutants.differential import Case, Kernel, KernelLoader
from provenn_spec.intervals import DenseLayer, IntervalBounds, is_interval
from provenn_spec.trees import LEAF, Forest, Splits

type Calls = dict[Kernel, Iterable[Sequence[object]]]  # the argument lists of each kernel

SAMPLE_COUNT = 400
_MAX_FLOAT = sys.float_info.max
# Their sums and products are exact, round in both directions, overflow and underflow.
FINITE_VALUES = (-_MAX_FLOAT, -3.0, -1.0, -0.1, 0.0, math.ulp(0.0), 0.1, 0.7, 1.0, 3.0, _MAX_FLOAT)
_RATIONALS = tuple(map(Fraction, ("-2", "-1/3", "0", "1/2", "1", "3")))


def _run_calls(kernel: Kernel, calls: list[Sequence[object]], load_kernel: KernelLoader) -> list[object]:
    """Return the result of each call, with its arguments, which the kernel may have written."""
    function = load_kernel(kernel)
    # The arguments of a kernel that writes to them are given as a list, and the others as a tuple.
    calls = [call if isinstance(call, tuple) else copy.deepcopy(call) for call in calls]
    return [(function(*arguments), arguments) for arguments in calls]


def _create_cases(calls: Calls, load_original: KernelLoader) -> Iterator[Case]:
    for kernel, argument_lists in calls.items():
        run = partial(_run_calls, kernel, list(argument_lists))
        yield Case(f"a call of {kernel.__name__}", run, run(load_original), False)


def list_bounds(values: Sequence[float]) -> list[IntervalBounds]:
    endpoints, flags = (-math.inf, *values, math.inf), (False, True)
    return list(map(IntervalBounds._make, product(endpoints, endpoints, flags, flags)))


def _create_network(rng: random.Random, intervals: Sequence[IntervalBounds]) -> tuple[object, ...]:
    widths = [rng.randint(1, 3) for _ in range(rng.randint(1, 3))]
    draw_values = partial(rng.choices, FINITE_VALUES[1:-1])
    dense_layers = [
        DenseLayer(
            [draw_values(k=widths[index - 1]) for _ in range(width)], draw_values(k=width), *draw_values(k=1)
        )
        for index, width in enumerate(widths)
        if index > 0
    ]
    return dense_layers, rng.choices(intervals, k=widths[0]), [[] for _ in widths]


def generate_domain_cases(load_original: KernelLoader) -> Iterator[Case]:
    rng = random.Random(0)
    intervals = list(filter(is_interval, list_bounds(FINITE_VALUES)))
    small_intervals = list(filter(is_interval, list_bounds((-1.0, 0.0, 1.0))))
    pairs = [
        *product(small_intervals, repeat=2),
        *((rng.choice(intervals), rng.choice(intervals)) for _ in range(SAMPLE_COUNT)),
    ]
    box_pairs = [
        tuple(lattice.normalize_box(rng.choices(small_intervals, k=length % 3)) for _ in range(2))
        for length in range(SAMPLE_COUNT)
    ]
    interval_lists = [(rng.choices(small_intervals, k=length % 4),) for length in range(SAMPLE_COUNT)]
    scalings = list(product(intervals, FINITE_VALUES))
    calls: Calls = {
        lattice.create_top: [()],
        lattice.create_bottom: [()],
        lattice.create_interval: list_bounds((0.0, 1.0)),
        transformers.create_point: product(FINITE_VALUES),
        **dict.fromkeys(
            (lattice.is_bottom, transformers.negate_interval, transformers.apply_relu),
            tuple(product(intervals)),
        ),
        **dict.fromkeys((lattice.is_within, lattice.join_intervals, lattice.meet_intervals), pairs),
        **dict.fromkeys((lattice.compute_hull, lattice.normalize_box), interval_lists),
        **dict.fromkeys((lattice.is_box_within, lattice.join_boxes, lattice.meet_boxes), box_pairs),
        **dict.fromkeys((transformers.add_intervals, transformers.compute_maximum), pairs),
        **dict.fromkeys((transformers.scale_interval, transformers.apply_leaky_relu), scalings),
        transformers.clip_interval: product(small_intervals, (-1.0, 0.0, 0.5), (0.0, 0.5, 3.0)),
        layers.propagate_layers: [_create_network(rng, small_intervals) for _ in range(SAMPLE_COUNT // 4)],
    }
    return _create_cases(calls, load_original)


def generate_relaxation_cases(load_original: KernelLoader) -> Iterator[Case]:
    rng = random.Random(0)
    ranges = [(lower, upper) for lower, upper in product(_RATIONALS, repeat=2) if lower <= upper]
    draw_values = partial(rng.choices, _RATIONALS)
    calls: Calls = {
        relaxation.apply_leaky_relu: product(_RATIONALS, repeat=2),
        relaxation.compute_min_product: [(weight, *bounds) for weight in _RATIONALS for bounds in ranges],
        relaxation.compute_chord_slope: [
            (lower, upper, slope) for lower, upper in ranges if lower < 0 < upper for slope in _RATIONALS
        ],
        relaxation.compute_line_offset: [
            (*draw_values(k=2), *rng.choice(ranges), *draw_values(k=1)) for _ in range(SAMPLE_COUNT)
        ],
        relaxation.add_scaled: [
            [draw_values(k=5), sum_start, *draw_values(k=1), draw_values(k=5), weight_start, term_count]
            for sum_start, weight_start, term_count in product(range(3), range(3), range(4))
        ],
    }
    return _create_cases(calls, load_original)


def _create_forest(rng: random.Random, tree_count: int, split_count: int) -> Forest:
    """Return `tree_count` trees, with roots from entry 0, by splitting a random leaf `split_count` times."""
    left, right = [LEAF] * tree_count, [LEAF] * tree_count
    for _ in range(split_count):
        entry = rng.choice([entry for entry, child in enumerate(left) if child == LEAF])
        left[entry], right[entry] = len(left), len(left) + 1
        left += [LEAF, LEAF]
        right += [LEAF, LEAF]
    return Forest(rng.sample(range(len(left)), len(left)), left, right)


def generate_tree_cases(load_original: KernelLoader) -> Iterator[Case]:
    rng, values = random.Random(0), (0.0, 1.0, 2.0, 3.0)
    descents, restrictions, bounds = (
        list[Sequence[object]](),
        list[Sequence[object]](),
        list[Sequence[object]](),
    )
    for _ in range(SAMPLE_COUNT // 2):
        tree_count = rng.randint(1, 2)
        forest = _create_forest(rng, tree_count, rng.randint(0, 5))
        entry_count = len(forest.node)
        draw_values = partial(rng.choices, k=entry_count)
        splits = Splits(draw_values((0, 1)), draw_values(values), draw_values((False, True)))
        box = [sorted(rng.choices(values, k=2)) if rng.random() < 0.8 else [math.nan] * 2 for _ in range(2)]
        lower, upper = map(list, zip(*box, strict=True))
        capacity = rng.randint(tree_count, entry_count)
        target = Forest([0] * capacity, [0] * capacity, [0] * capacity)
        descents.append((splits, forest, lower, upper, rng.randrange(tree_count)))
        restrictions.append([splits, forest, list(range(tree_count)), lower, upper, target, [0] * capacity])
        bounds.append([forest, entry_count, draw_values(values), [0.5] * entry_count, [0.5] * entry_count])
    calls: Calls = {
        decision_trees.descend_tree: descents,
        decision_trees.restrict_forest: restrictions,
        decision_trees.bound_leaf_values: bounds,
    }
    return _create_cases(calls, load_original)
