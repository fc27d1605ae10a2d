"""Decides one query at a time with Z3, for any uncertainty model."""

from dataclasses import dataclass, field

from provenn._core.arrays import FloatArray
from provenn.dirty.deadline import TaskDeadline, TaskTimeoutError
from provenn.dirty.model.problem import Budget, Problem, Scenario, find_top_labels
from provenn.dirty.model.worlds import build_world, find_world_top_labels
from provenn.dirty.search.greedy import find_greedy_scenario
from provenn.dirty.search.leaves import Neighborhood, find_neighborhood
from provenn.dirty.solvers.smt_encoding import Encoding
from provenn.dirty.solvers.smt_solver import Solver


@dataclass
class QueryState:
    """The search state of one query. Label index `label_count` represents the empty world."""

    query: FloatArray
    budget: Budget
    undecided: set[int]  # labels neither shown possible nor excluded
    possible: set[int] = field(default_factory=set)
    scenarios: list[Scenario] = field(default_factory=list)  # each added a possible label
    timed_out: bool = False


class SmtSearch:
    def __init__(self, problem: Problem, timeout: float, find_all_labels: bool) -> None:
        self._problem, self._timeout, self._find_all_labels = problem, timeout, find_all_labels
        self._solver = Solver()
        _ = (
            problem.conflicts.row_classes,
            problem.conflicts.has_value_dependent_conflicts,
        )  # cached outside the first query's timeout

    def decide_query(self, state: QueryState) -> QueryState:
        neighbor_count = _get_initial_candidate_count(self._problem, state.budget)
        neighborhood = find_neighborhood(self._problem, state.query, neighbor_count)
        deadline = TaskDeadline(self._timeout)
        try:
            while not self._search_neighborhood(state, neighborhood, deadline):
                neighbor_count *= 2
                neighborhood = find_neighborhood(self._problem, state.query, neighbor_count)
        except TaskTimeoutError:
            state.timed_out = True
        return state

    def _search_neighborhood(
        self, state: QueryState, neighborhood: Neighborhood, deadline: TaskDeadline
    ) -> bool:
        """Update `state` from `neighborhood`. Return False if farther rows could change the answer."""
        problem = self._problem
        if not neighborhood.rows:
            return False
        present_labels = {label for row in neighborhood.rows for label in problem.labels.get_options(row)}
        for label in sorted(present_labels):
            deadline.check_timeout()
            if self._is_label_pending(state, label) and (
                scenario := find_greedy_scenario(problem, neighborhood, label)
            ):
                self._record_scenario(state, scenario)
        if self._is_answered(state):
            return True
        encoding = Encoding(problem, neighborhood, state.budget)
        solver = self._solver
        solver.load_formula(encoding.formula)
        base_assumptions, refuted_labels = [] if neighborhood.is_complete else ["full"], set()
        reachable_labels = {*encoding.labels, *([problem.label_count] if neighborhood.is_complete else [])}
        for label in sorted(reachable_labels):
            if self._is_label_pending(state, label):
                solver.add_commands(encoding.encode_goal(label))
                goal = [*base_assumptions, f"g{label}"]
                if (model := solver.find_model(goal, deadline)) is None:
                    refuted_labels.add(label)
                    continue
                self._record_scenario(state, encoding.decode_scenario(model))
                if label in state.undecided and (
                    model := solver.find_model([*goal, "distinct_cells"], deadline)
                ):
                    self._record_scenario(state, encoding.decode_scenario(model))
        if self._is_answered(state):
            return True
        # If a world has fewer than k neighbors here, farther rows matter, and no label is excluded.
        if not neighborhood.is_complete and solver.is_satisfiable(["short"], deadline):
            return False
        state.undecided &= reachable_labels - refuted_labels
        return True

    def _is_answered(self, state: QueryState) -> bool:
        return not any(self._is_label_pending(state, label) for label in state.undecided)

    def _is_label_pending(self, state: QueryState, label: int) -> bool:
        is_listed = self._find_all_labels and label < self._problem.label_count
        return label in state.undecided and (is_listed or len(state.possible) < 2)

    def _record_scenario(self, state: QueryState, scenario: Scenario) -> None:
        problem = self._problem
        if (
            problem.conflicts.has_value_dependent_conflicts
            and problem.conflicts.value_dependent_mask[list(scenario.repair_rows or ())].any()
        ):
            top_labels = find_world_top_labels(
                problem, state.query, build_world(problem, state.query, scenario)
            )
        else:
            top_labels = find_top_labels(scenario.get_votes())
        possible_labels = set(top_labels or [problem.label_count])
        if len(state.possible) < 2 and not possible_labels <= state.possible:
            state.scenarios.append(scenario)
        state.possible |= possible_labels
        state.undecided -= possible_labels


def _get_initial_candidate_count(problem: Problem, budget: Budget) -> int:
    return 2 * (problem.k + min(budget.removed, 64)) + 8
