"""Decides a batch of queries in compiled code with a growing candidate count, and undecided ones with Z3."""

import time
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from provenn._core.arrays import BoolArray, FloatArray, IntArray
from provenn._core.parallel.jobs import map_jobs, resolve_worker_count
from provenn.dirty.model.problem import Budget, Problem, Scenario
from provenn.dirty.search.budget_search import INFEASIBLE, build_budget_scenarios, screen_budgets
from provenn.dirty.search.chain_search import DECIDED, NEEDS_CANDIDATES, screen_queries

MAX_CHUNK_WORK = 1 << 21  # candidates times neighbors per compiled call; bounds the latency of Ctrl-C
MIN_SOLVER_QUERIES_PER_PROCESS = 400  # fewer do not amortize the start of a process
MAX_CLUSTER_CHUNKS = 32
GROWTH_FACTOR = 3  # of the candidate count per round
MIN_WORK_PER_THREAD = 1 << 19  # less does not amortize the thread pool
MIN_TIMED_WORK = 1 << 16  # a round with less work per query is not timed: only compilation could delay it


@dataclass(frozen=True)
class SolverOptions:
    timeout: float
    jobs: int | None = None
    scheduler: str | None = None
    find_all_labels: bool = True  # continue after a query is uncertain, until all possible labels are known


@dataclass
class QueryResults:
    """Result arrays indexed by query and label. Label index `label_count` represents the empty world."""

    possible: BoolArray  # the label leads or ties in a known world
    undecided: BoolArray  # neither shown possible nor excluded
    timed_out: BoolArray
    min_removal_count: IntArray  # the minimum that makes the query uncertain if known, else INFEASIBLE
    scenarios: dict[int, list[Scenario]] = field(default_factory=dict)  # from the solver

    @classmethod
    def create_undecided(cls, problem: Problem, query_count: int) -> QueryResults:
        shape = query_count, problem.label_count + 1
        return cls(
            np.zeros(shape, bool),
            np.ones(shape, bool),
            np.zeros(query_count, bool),
            np.full(query_count, INFEASIBLE),
        )

    @property
    def uncertain(self) -> BoolArray:
        return np.asarray(self.possible.sum(axis=1) > 1)

    @property
    def certain(self) -> BoolArray:
        return np.asarray((self.possible | self.undecided).sum(axis=1) == 1)

    def select_rows(self, indices: IntArray) -> QueryResults:
        scenarios = {
            query_index: self.scenarios[i]
            for query_index, i in enumerate(indices.tolist())
            if i in self.scenarios
        }
        masks = self.possible[indices], self.undecided[indices], self.timed_out[indices]
        return QueryResults(*masks, self.min_removal_count[indices], scenarios)

    def assign_rows(self, indices: IntArray, chunk_results: QueryResults) -> None:
        self.possible[indices], self.undecided[indices] = chunk_results.possible, chunk_results.undecided
        self.timed_out[indices], self.min_removal_count[indices] = (
            chunk_results.timed_out,
            chunk_results.min_removal_count,
        )
        self.scenarios |= {
            int(indices[query_index]): scenarios for query_index, scenarios in chunk_results.scenarios.items()
        }


def decide_queries(
    problem: Problem, queries: FloatArray, budgets: IntArray, options: SolverOptions
) -> QueryResults:
    """Decide each of `queries`. `budgets[i]` is the maximum (removal count, flip count) for query i."""
    # Gridded data repeats queries, and each of them has many tied rows to visit.
    if 2 * len(np.unique(queries[:, 0])) > len(queries):
        return _decide_batch(problem, queries, budgets, options)
    cases = np.ascontiguousarray(np.column_stack([queries, budgets]))
    case_bytes = cases.view(f"V{cases.itemsize * cases.shape[1]}").ravel()
    _, first_indices, inverse = np.unique(case_bytes, return_index=True, return_inverse=True)
    return _decide_batch(problem, queries[first_indices], budgets[first_indices], options).select_rows(
        inverse
    )


def _decide_batch(
    problem: Problem, queries: FloatArray, budgets: IntArray, options: SolverOptions
) -> QueryResults:
    results = QueryResults.create_undecided(problem, len(queries))
    if options.scheduler is not None:
        chunks = np.array_split(np.arange(len(queries)), min(MAX_CLUSTER_CHUNKS, 1 + len(queries) // 64))
        job = partial(
            _decide_chunk,
            problem,
            SolverOptions(options.timeout, jobs=1, find_all_labels=options.find_all_labels),
        )
        outputs = map_jobs(
            job, [(queries[indices], budgets[indices]) for indices in chunks], scheduler=options.scheduler
        )
        for indices, chunk_results in zip(chunks, outputs, strict=True):
            results.assign_rows(indices, chunk_results)
        return results
    results.undecided[:, -1] = budgets[:, 0] > 0
    for has_budget in (False, True):
        pending_indices = np.flatnonzero(budgets.any(axis=1) == has_budget)
        _screen_queries(problem, queries, budgets, pending_indices, results, options)
    needs_solver = (
        results.undecided.any(axis=1) & ~results.timed_out & (options.find_all_labels | ~results.uncertain)
    )
    if len(solver_indices := np.flatnonzero(needs_solver)):
        _solve_queries(problem, queries, budgets, solver_indices, results, options)
    return results


def find_screened_scenarios(problem: Problem, query: FloatArray, budget: Budget) -> list[Scenario]:
    """Return the scenarios that the compiled search finds for `query` under `budget`."""
    neighbor_count = _get_initial_candidate_count(problem)
    while True:
        if any(budget):
            state, min_removals = screen_budgets(problem, query[None], np.array([budget]), neighbor_count)
        else:
            state = (screening := screen_queries(problem, query[None], neighbor_count)).state
        if state[0] != NEEDS_CANDIDATES:
            break
        neighbor_count *= GROWTH_FACTOR
    return (
        build_budget_scenarios(problem, query, budget, min_removals[0], neighbor_count)
        if any(budget)
        else screening.get_scenarios(0)
    )


def _decide_chunk(
    problem: Problem, options: SolverOptions, chunk: tuple[FloatArray, IntArray]
) -> QueryResults:
    return _decide_batch(problem, *chunk, options)


def _get_initial_candidate_count(problem: Problem) -> int:
    return 2 * problem.k + 2


def _limit_worker_count(jobs: int | None, max_count: int) -> int:
    """Return the worker count for `jobs`, from 1 to `max_count`. Small calls do not import joblib."""
    return 1 if jobs == 1 or max_count <= 1 else min(resolve_worker_count(jobs), max_count)


def _screen_queries(
    problem: Problem,
    queries: FloatArray,
    budgets: IntArray,
    pending_indices: IntArray,
    results: QueryResults,
    options: SolverOptions,
) -> None:
    def screen_chunk(chunk: IntArray) -> IntArray:
        start_time = time.monotonic()
        if budgets[chunk[0]].any():
            state, min_removals = screen_budgets(problem, queries[chunk], budgets[chunk], neighbor_count)
            is_possible, is_undecided = min_removals != INFEASIBLE, np.zeros(min_removals.shape, bool)
            is_uncertain = (state == DECIDED) & (is_possible.sum(axis=1) > 1)
            results.min_removal_count[chunk[is_uncertain]] = np.sort(
                np.where(is_possible, min_removals, problem.row_count)[is_uncertain]
            )[:, 1]
        else:
            state, is_possible, is_undecided = screen_queries(problem, queries[chunk], neighbor_count)[:3]
        is_decided = state == DECIDED
        results.possible[chunk[is_decided]], results.undecided[chunk[is_decided]] = (
            is_possible[is_decided],
            is_undecided[is_decided],
        )
        if cost > MIN_TIMED_WORK and neighbor_count > _get_initial_candidate_count(problem):
            elapsed_seconds[chunk] += (time.monotonic() - start_time) / len(chunk)
            results.timed_out[chunk] = ~is_decided & (elapsed_seconds[chunk] > options.timeout)
        return np.asarray(chunk[(state == NEEDS_CANDIDATES) & ~results.timed_out[chunk]])

    neighbor_count, elapsed_seconds = _get_initial_candidate_count(problem), np.zeros(len(queries))
    if len(pending_indices):
        _ = problem.conflicts.conflict_mask  # cached here, so that the threads do not each compute it
    while len(pending_indices):
        cost = problem.index.count_candidates(neighbor_count) * (problem.k + problem.label_count)
        worker_count = _limit_worker_count(options.jobs, len(pending_indices) * cost // MIN_WORK_PER_THREAD)
        chunk_count = max(-(-len(pending_indices) * cost // MAX_CHUNK_WORK), worker_count)
        chunks = np.array_split(pending_indices, min(chunk_count, len(pending_indices)))
        outputs = (
            map(screen_chunk, chunks)
            if worker_count == 1
            else map_jobs(screen_chunk, chunks, jobs=worker_count, threads=True)
        )
        pending_indices, neighbor_count = np.concatenate(list(outputs)), GROWTH_FACTOR * neighbor_count


def _solve_queries(
    problem: Problem,
    queries: FloatArray,
    budgets: IntArray,
    solver_indices: IntArray,
    results: QueryResults,
    options: SolverOptions,
) -> None:
    worker_count = _limit_worker_count(options.jobs, len(solver_indices) // MIN_SOLVER_QUERIES_PER_PROCESS)
    chunks = np.array_split(solver_indices, worker_count)
    items = [
        (queries[indices], budgets[indices], results.possible[indices], results.undecided[indices])
        for indices in chunks
    ]
    job = partial(_solve_chunk, problem, options)
    outputs = map(job, items) if len(items) == 1 else map_jobs(job, items, jobs=worker_count)
    for indices, chunk_results in zip(chunks, outputs, strict=True):
        results.assign_rows(indices, chunk_results)


def _solve_chunk(
    problem: Problem, options: SolverOptions, chunk: tuple[FloatArray, IntArray, BoolArray, BoolArray]
) -> QueryResults:
    from provenn.dirty.solvers.smt_search import QueryState, SmtSearch

    queries, budgets, is_possible, is_undecided = chunk
    results = QueryResults(
        is_possible, is_undecided, np.zeros(len(queries), bool), np.full(len(queries), INFEASIBLE)
    )
    search = SmtSearch(problem, options.timeout, options.find_all_labels)
    for query_index, query in enumerate(queries):
        label_sets = (
            set(np.flatnonzero(labels[query_index]).tolist()) for labels in (is_undecided, is_possible)
        )
        state = search.decide_query(
            QueryState(query, Budget(*budgets[query_index].tolist()), next(label_sets), next(label_sets))
        )
        is_possible[query_index, list(state.possible)] = True
        is_undecided[query_index] = False
        is_undecided[query_index, list(state.undecided)] = True
        results.timed_out[query_index] = state.timed_out
        if state.scenarios:
            results.scenarios[query_index] = state.scenarios
    return results
