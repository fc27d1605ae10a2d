"""The search for a violation of one case, in time slices."""

from copy import copy

import numpy as np
from scipy import sparse

from provenn._core.arrays import FloatArray, IntArray
from provenn.compiler import compile_lazily
from provenn.networks.engine.attack import run_pgd
from provenn.networks.engine.branch_and_bound import (
    ABANDONED_COUNT,
    LP_SOLVED,
    NEEDS_LP,
    PENDING_COUNT,
    STATE,
    VISITED_COUNT,
    run_branch_and_bound,
)
from provenn.networks.engine.layout import Node, PackedNetwork
from provenn.networks.search.linear_program import solve_linear_node
from provenn.networks.search.neuron_bounds import SLICE_FUEL, compute_min_fuel
from provenn.networks.search.packing import create_workspace

MAX_STACK_BYTES = 2**30
# (step count, initial step size): random samples, short descents, and long descents with large or small
# steps.
_ATTACK_SCHEDULE = ((20, 0.5), (0, 0.0), (10, 0.1), (60, 1.0), (30, 0.03))
_ATTACK_FUEL_FRACTION = 0.25
_LP_FUEL = 10_000_000

_run_pgd, _run_branch_and_bound = compile_lazily(run_pgd), compile_lazily(run_branch_and_bound)


class Attack:
    """Projected gradient descent (PGD) on the maximum of `atoms`, from seeded random starts."""

    def __init__(
        self,
        net: PackedNetwork,
        lower: FloatArray,
        upper: FloatArray,
        atoms: IntArray | None = None,
        seed: int = 0,
    ) -> None:
        self.net, self.lower, self.upper = net, lower, upper
        self.workspace = create_workspace(net, upper > lower)
        if atoms is not None:
            self.workspace.atom_mask[:] = np.isin(np.arange(len(net.bias)), atoms)
        self.round_count = 0
        self._generator = np.random.default_rng(seed)
        self._reported_margin = np.inf

    def run_round(self, fuel: int) -> None:
        step_count, step_size = _ATTACK_SCHEDULE[self.round_count % len(_ATTACK_SCHEDULE)]
        fuel_per_start = compute_min_fuel(self.net) // 20 * (step_count + 1)
        # Violations are often on faces and vertices of the box, so some coordinates start at a bound.
        starts = self._generator.uniform(
            -0.25, 1.25, (1 + 2 * fuel // fuel_per_start, self.net.input_count)
        ).clip(0, 1)
        if self.round_count == 0:
            starts[0] = 0.5
        self.workspace.fuel[0] = max(fuel, min(2 * fuel_per_start, 10 * SLICE_FUEL))
        _run_pgd(self.net, self.workspace, self.lower, self.upper, starts, step_count, step_size)
        self.round_count += 1

    @property
    def margin(self) -> float:
        return float(self.workspace.best_point[-1])

    def pop_candidate(self, tolerance: float = 0.0) -> FloatArray | None:
        """Return the best point, or None if it was already returned or its margin exceeds `tolerance`."""
        if not self.margin < self._reported_margin or self.margin > tolerance:
            return None
        self._reported_margin = self.margin
        return np.array(self.workspace.best_point[:-1])


class CaseSearch:
    """Branch and bound on a network whose atoms are one case, alternating with a PGD attack.

    Invariant: every violation is in a node on the stack or in an abandoned node.
    """

    def __init__(self, net: PackedNetwork, weights: sparse.csr_array, rows: FloatArray) -> None:
        self._weights = weights
        self._stack = np.zeros((4, *rows.shape))
        self._stack[0] = rows
        self._metadata = np.zeros((4, 2), np.int64)
        self._counters = np.array([1, 0, 0], np.int64)
        self._fuel = compute_min_fuel(net)
        self.has_exceeded_memory = False
        root = Node(*self._stack[0])
        self.attack = Attack(net, root.lower[: net.input_count].copy(), root.upper[: net.input_count].copy())
        root.slope[:] = root.default_slope
        root.upper[net.first_atom :] = np.minimum(root.upper[net.first_atom :], 0)
        root.split_sign[net.first_atom :] = 1
        root.multiplier[net.first_atom :] = 1 / max(len(net.bias) - net.first_atom, 1)

    @property
    def pending_count(self) -> int:
        return int(self._counters[PENDING_COUNT])

    @property
    def visited_count(self) -> int:
        return int(self._counters[VISITED_COUNT])

    @property
    def has_abandoned_nodes(self) -> bool:
        return bool(self._counters[ABANDONED_COUNT])

    @property
    def has_full_slices(self) -> bool:
        return self._fuel >= SLICE_FUEL

    def run_slice(self) -> None:
        """Run one time slice. Slices start short, because most searches finish immediately."""
        workspace, previous_margin = self.attack.workspace, min(self.attack.margin, 0)
        self.attack.run_round(int(self._fuel * _ATTACK_FUEL_FRACTION))
        workspace.fuel[0] = self._fuel
        while self.pending_count and workspace.fuel[0] > 0 and self.attack.margin >= previous_margin:
            if self.pending_count == len(self._stack):
                self._grow_stack()
            if self.pending_count and self._metadata[self.pending_count - 1, STATE] == NEEDS_LP:
                self._solve_top_node()
            _run_branch_and_bound(self.attack.net, self._stack, self._metadata, self._counters, workspace)
        self._fuel = max(self._fuel, min(self._fuel * 3 // 2, SLICE_FUEL))

    def pop_candidate(self) -> FloatArray | None:
        return self.attack.pop_candidate(
            np.inf if self.has_abandoned_nodes else 2 * self.attack.workspace.rounding_slack[0]
        )

    def fork(self, seed: int) -> CaseSearch:
        """Move the shallowest pending node to a new search, whose attack uses `seed`."""
        forked_search = copy(self)
        forked_search.attack = Attack(self.attack.net, self.attack.lower, self.attack.upper, seed=seed)
        forked_search._stack, forked_search._metadata = self._stack[:1].copy(), self._metadata[:1].copy()
        forked_search._counters = np.array([1, 0, self._counters[ABANDONED_COUNT]], np.int64)
        self._stack, self._metadata = self._stack[1:], self._metadata[1:]
        self._counters[PENDING_COUNT] -= 1
        return forked_search

    def _solve_top_node(self) -> None:
        net, workspace, top = self.attack.net, self.attack.workspace, self.pending_count - 1
        point = solve_linear_node(self._weights, net, Node(*self._stack[top]))
        if point is not None:
            workspace.mean_sums[: net.input_count] = point
        self._metadata[top, STATE] = LP_SOLVED
        workspace.fuel[0] = max(1, workspace.fuel[0] - _LP_FUEL - 100 * compute_min_fuel(net))

    def _grow_stack(self) -> None:
        if 2 * self._stack.nbytes > MAX_STACK_BYTES and len(self._stack) > 1:
            self.has_exceeded_memory = True
            self._counters[PENDING_COUNT] = 0
            self._counters[ABANDONED_COUNT] += 1
        else:
            self._stack = np.concatenate([self._stack, np.zeros_like(self._stack)])
            self._metadata = np.concatenate([self._metadata, np.zeros_like(self._metadata)])
