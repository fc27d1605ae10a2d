"""Decides whether any case in a list of regions has a violation."""

import functools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from provenn import debug
from provenn._core.arrays import FloatArray, IntArray
from provenn._core.deadline import Deadline
from provenn.networks.engine.layout import Node, PackedNetwork
from provenn.networks.formats.onnx.builder import Builder
from provenn.networks.formats.onnx.tensor import create_neuron_tensor
from provenn.networks.network import Arithmetic, Network
from provenn.networks.property import Atom, Case, Region
from provenn.networks.search.case_search import Attack, CaseSearch
from provenn.networks.search.neuron_bounds import SLICE_FUEL, compute_activation_bounds, compute_neuron_bounds
from provenn.networks.search.packing import append_atoms, extract_subnetwork, pack_network

_MAX_ACTIVE_SEARCHES = 32
_MAX_ACTIVE_WEIGHTS = 50_000_000
_MAX_CACHED_NETWORKS = 100
_SAMPLE_COUNT = 64


class Verdict(StrEnum):
    UNSAT = "unsat"  # the property holds
    SAT = "sat"  # has a validated counterexample
    UNKNOWN = "unknown"  # has a `Reason`


class Reason(StrEnum):
    """The explanation of a verdict. The values are part of the JSON format.

    If several reasons for `unknown` apply, the first in this order is reported.
    """

    NONE = ""
    EMPTY_INPUT_SET = "no input meets the property's constraints"  # the only reason for `unsat`
    ONLY_OVER_REALS = "violated over the reals, but onnxruntime does not confirm it"
    OVERFLOW = "the network's values may overflow or be NaN"
    TIMEOUT = "time limit"
    OUT_OF_MEMORY = "the search ran out of memory"
    ROUNDING_ERROR = "the margin is within the rounding error"


class Witness(NamedTuple):
    inputs: FloatArray
    outputs: FloatArray


# Confirms a violation of the case at or near the point, independently of the search.
type CounterexampleValidator = Callable[[FloatArray, Region, Case], Witness | None]


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    witness: Witness | None = None
    reason: Reason = Reason.NONE
    node_count: int = 0


class _Task(NamedTuple):
    region: Region
    case: Case
    search: CaseSearch


class Solver:
    def __init__(self, network: Network, arithmetic: Arithmetic) -> None:
        self.network, self.arithmetic = network, arithmetic
        self._packed_networks: dict[Case, tuple[Network, PackedNetwork]] = {}

    def solve(
        self,
        regions: Iterable[Region],
        validator: CounterexampleValidator,
        deadline: Deadline,
        thread_count: int = 1,
        real_validator: CounterexampleValidator | None = None,
    ) -> Outcome:
        """Search `regions` until `deadline` for a violation that `validator` confirms.

        `real_validator` affects only the reason of an `unknown` verdict.
        """
        return _SolverRun(self, validator, real_validator, deadline).compute_outcome(regions, thread_count)

    def pack_with_atoms(self, atoms: Case) -> tuple[Network, PackedNetwork]:
        if atoms not in self._packed_networks:
            if (
                len(self._packed_networks) * self.network.weights.nnz > _MAX_ACTIVE_WEIGHTS
                or len(self._packed_networks) > _MAX_CACHED_NETWORKS
            ):
                self._packed_networks.clear()
            extended_network = append_atoms(self.network, atoms)
            self._packed_networks[atoms] = (
                extended_network,
                pack_network(extended_network, self.arithmetic, len(atoms)),
            )
        return self._packed_networks[atoms]


class _SolverRun:
    def __init__(
        self,
        solver: Solver,
        validator: CounterexampleValidator,
        real_validator: CounterexampleValidator | None,
        deadline: Deadline,
    ) -> None:
        self._solver, self._validator, self._real_validator, self._deadline = (
            solver,
            validator,
            real_validator,
            deadline,
        )
        self._witness: Witness | None = None
        self._unknown_reasons: set[Reason] = set()  # any of them excludes `unsat`
        self._is_violated_over_reals = False
        self._node_count = 0

    def compute_outcome(self, regions: Iterable[Region], thread_count: int) -> Outcome:
        queued_tasks = (task for region in regions for task in self._create_tasks(region))
        capacity = max(
            2, min(_MAX_ACTIVE_SEARCHES, _MAX_ACTIVE_WEIGHTS // (1 + self._solver.network.weights.nnz))
        )
        active_tasks: deque[_Task] = deque()
        with ThreadPoolExecutor(thread_count) as executor:
            while self._is_running():
                if len(active_tasks) < capacity and (task := next(queued_tasks, None)):
                    active_tasks.appendleft(task)
                if not active_tasks or not self._is_running():
                    break
                self._run_batch(active_tasks, executor, thread_count)
        node_count = self._node_count + sum(task.search.visited_count for task in active_tasks)
        if self._witness is not None:
            return Outcome(Verdict.SAT, self._witness, node_count=node_count)
        if self._is_violated_over_reals:
            return Outcome(Verdict.UNKNOWN, reason=Reason.ONLY_OVER_REALS, node_count=node_count)
        if self._unknown_reasons:
            reason = min(self._unknown_reasons, key=list(Reason).index)
            return Outcome(Verdict.UNKNOWN, reason=reason, node_count=node_count)
        return Outcome(Verdict.UNSAT, node_count=node_count)

    def _is_running(self) -> bool:
        """Return whether the search continues, and record a timeout.

        Work is dropped only after this returns False, which implies a witness or a reason for `unknown`.
        """
        if self._deadline.has_expired():
            self._unknown_reasons.add(Reason.TIMEOUT)
        return self._witness is None and Reason.TIMEOUT not in self._unknown_reasons

    def _run_batch(self, active_tasks: deque[_Task], executor: ThreadPoolExecutor, thread_count: int) -> None:
        batch = [active_tasks.popleft()]
        while batch[0].search.has_full_slices and len(batch) < thread_count:
            largest_task = max(batch, key=lambda task: task.search.pending_count)
            if active_tasks:
                batch.append(active_tasks.popleft())
            elif largest_task.search.pending_count > 1:
                batch.append(
                    largest_task._replace(
                        search=largest_task.search.fork(self._node_count + largest_task.search.visited_count)
                    )
                )
            else:
                break
        futures = [executor.submit(task.search.run_slice) for task in batch[1:]]
        batch[0].search.run_slice()
        for future in futures:
            future.result()
        for task in batch:
            self._validate_candidate(task.search.pop_candidate(), task.region, task.case)
            if task.search.pending_count:
                active_tasks.append(task)
                continue
            self._node_count += task.search.visited_count
            if task.search.has_abandoned_nodes:
                self._unknown_reasons.add(
                    Reason.OUT_OF_MEMORY if task.search.has_exceeded_memory else Reason.ROUNDING_ERROR
                )
                self._sample_region(task.region, task.case)

    def _validate_candidate(self, point: FloatArray | None, region: Region, case: Case) -> None:
        if point is not None and self._witness is None:
            self._witness = self._validator(point, region, case)
            if self._witness is None and self._real_validator and not self._is_violated_over_reals:
                self._is_violated_over_reals = self._real_validator(point, region, case) is not None

    def _sample_region(self, region: Region, case: Case) -> None:
        """Execute random points of `region`: only execution reveals violations from rounding or overflow."""
        lower, upper = region.round_outward()
        generator = np.random.default_rng(0)
        for _ in range(_SAMPLE_COUNT):
            if self._witness is None and not self._deadline.has_expired():
                fractions = generator.uniform(-0.25, 1.25, len(lower)).clip(0, 1)
                self._witness = self._validator((1 - fractions) * lower + fractions * upper, region, case)

    def _create_tasks(self, region: Region) -> Iterator[_Task]:
        """Yield a task for each case of `region` that DeepPoly alone does not refute, lowest bound first."""
        if not self._is_running():
            return
        network, arithmetic = self._solver.network, self._solver.arithmetic
        atom_neurons: dict[Atom, int] = {}
        case_neurons = [
            np.array(
                [
                    atom_neurons.setdefault(atom, len(network) + len(atom_neurons))
                    for atom in case
                    if not atom.is_input_bound(network.input_count)
                ],
                np.int64,
            )
            for case in region.cases
        ]
        extended_network, net = self._solver.pack_with_atoms(tuple(atom_neurons))
        lower, upper = widen_for_conversion(*region.round_outward(), arithmetic)
        unattacked_cases = zip(region.cases, case_neurons, strict=True)

        def attack_next_case() -> bool:
            for case, atoms in unattacked_cases:
                attack = Attack(net, lower, upper, atoms)
                attack.run_round(SLICE_FUEL // 10)
                self._validate_candidate(attack.pop_candidate(), region, case)
                break
            return self._is_running()

        rows = compute_neuron_bounds(net, lower, upper, should_continue=attack_next_case)
        if rows is None:
            self._unknown_reasons.add(Reason.OVERFLOW)
            for case in region.cases:
                if attack_next_case():
                    self._sample_region(region, case)
            return
        root = Node(*rows)
        active_neurons = np.flatnonzero(((root.upper > 0) | (net.negative_slope != 0))[: len(network)])
        bounds = [root.lower[atoms].max(initial=-np.inf) for atoms in case_neurons]
        for case_index in np.argsort(bounds):
            case = region.cases[case_index]
            if not bounds[case_index] > 0:
                yield _Task(
                    region,
                    case,
                    _create_search(
                        extended_network, rows, active_neurons, case_neurons[case_index], arithmetic
                    ),
                )
            elif debug.level:
                self._sample_region(region, case)
                if self._witness is not None:
                    raise AssertionError(f"The bounds excluded the validated counterexample {self._witness}")


def _create_search(
    network: Network, rows: FloatArray, active_neurons: IntArray, atoms: IntArray, arithmetic: Arithmetic
) -> CaseSearch:
    neurons = np.concatenate([active_neurons, np.unique(atoms)])
    atom_count = len(neurons) - len(active_neurons)
    subnetwork = extract_subnetwork(network, neurons, atom_count)
    return CaseSearch(pack_network(subnetwork, arithmetic, atom_count), subnetwork.weights, rows[:, neurons])


def widen_for_conversion(
    lower: FloatArray, upper: FloatArray, arithmetic: Arithmetic
) -> tuple[FloatArray, FloatArray]:
    """Widen the box from `lower` to `upper` to include its points after conversion to float32."""
    if arithmetic is Arithmetic.REAL:
        return lower, upper
    with np.errstate(over="ignore"):
        return np.minimum(lower, lower.astype(np.float32)), np.maximum(upper, upper.astype(np.float32))


@functools.cache
def compile_kernels() -> None:
    """Compile the kernels or load them from the cache, so that compilation counts toward no timeout."""
    builder = Builder(1, has_float32=True, has_float64=False)
    network = builder.build_network([builder.apply_relu(create_neuron_tensor(np.arange(1)))])
    network = append_atoms(network, [Atom(((1, Fraction(1)),), Fraction(1))])
    net = pack_network(network, Arithmetic.REAL, atom_count=1)
    rows = compute_neuron_bounds(net, np.zeros(1), np.ones(1))
    if rows is not None:
        compute_activation_bounds(net, rows)
        CaseSearch(net, network.weights, rows).run_slice()
