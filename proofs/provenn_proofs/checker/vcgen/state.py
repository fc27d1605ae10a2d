"""Symbolic states, and their joins."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from provenn_proofs.checker.ir.expressions import Field
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.solver import PathCondition
from provenn_proofs.checker.logic.terms import FALSE, TRUE, Symbol, Term
from provenn_proofs.checker.vcgen.heap import FieldContents, Map, merge_fields, merge_maps
from provenn_proofs.checker.vcgen.intervals import simplify_comparison

MAX_RECENT_CONJUNCTS = 24


@dataclass(eq=False, slots=True)
class PathNode:
    """One conjunct of a path condition."""

    parent: PathNode | None
    term: Term
    is_branch: bool  # a branch condition, as opposed to an assumption
    about: Symbol | None  # for a definition: the symbol without which it is irrelevant
    depth: int
    condition: PathCondition  # the conjuncts outside every quantifier
    guard: Term  # the conjuncts inside quantifiers, which may mention their variables
    # All conjuncts up to here, in two sets, so that an extension copies only the small one.
    earlier_conjuncts: frozenset[Term] = frozenset()
    recent_conjuncts: frozenset[Term] = frozenset()

    def __contains__(self, conjunct: Term) -> bool:
        return conjunct in self.recent_conjuncts or conjunct in self.earlier_conjuncts


@dataclass(eq=False, slots=True)
class State:
    """A symbolic execution state. The branch conditions of two live states are mutually exclusive."""

    variables: dict[Term, Term | Map]
    heap: dict[Field, FieldContents]  # never mutated; a missing field has its initial contents
    path: PathNode
    binders: tuple[Term, ...] = ()  # the variables of the enclosing quantifiers
    constants: Mapping[Term, Term] = field(default_factory=dict)  # terms that `path` fixes; never mutated

    @staticmethod
    def create(path_condition: PathCondition) -> State:
        return State({}, {}, PathNode(None, TRUE, False, None, 0, path_condition, TRUE))

    def copy(self) -> State:
        return State(self.variables.copy(), self.heap, self.path, self.binders, self.constants)

    def extend_path(self, term: Term, *, is_branch: bool = False, about: Symbol | None = None) -> None:
        parts = [part for part in t.list_conjuncts(term) if part not in self.path]
        if not parts and (term is TRUE or not is_branch):
            return
        term = term if is_branch else t.and_(*parts)
        earlier, recent = self.path.earlier_conjuncts, self.path.recent_conjuncts.union(parts)
        if len(recent) > MAX_RECENT_CONJUNCTS:
            earlier, recent = earlier | recent, frozenset()
        path_condition, guard = self.path.condition, self.path.guard
        if self.binders:
            guard = t.and_(guard, *parts)
        else:
            for part in parts:
                path_condition = path_condition.extend(part, about)
        self.path = PathNode(
            self.path, term, is_branch, about, self.path.depth + 1, path_condition, guard, earlier, recent
        )

    def decide(self, condition: Term) -> Term:
        """Return TRUE or FALSE if the path condition decides `condition` syntactically, else `condition`."""
        if condition.op == "constant":
            return condition
        if condition in self.path:
            return TRUE
        if t.not_(condition) in self.path:
            return FALSE
        if condition.op == "and":
            parts = set(map(self.decide, condition.args))
            return FALSE if FALSE in parts else TRUE if parts == {TRUE} else condition
        return simplify_comparison(condition)


def split_path(path: PathNode, ancestor: PathNode) -> tuple[Term, list[tuple[Term, Symbol | None]]]:
    """Return the branch condition since `ancestor`, and each assumption under the branches before it."""
    nodes = []
    while path is not ancestor:
        nodes.append(path)
        assert path.parent is not None
        path = path.parent
    condition, assumptions = TRUE, []
    for node in reversed(nodes):
        if node.is_branch:
            condition = t.and_(condition, node.term)
        else:
            assumptions += [(t.implies(condition, part), node.about) for part in t.list_conjuncts(node.term)]
    return condition, assumptions


def _find_common_ancestor(first: PathNode, second: PathNode) -> PathNode:
    while first is not second:
        if first.depth < second.depth:
            first, second = second, first
        assert first.parent is not None
        first = first.parent
    return first


def merge_states(
    states: Sequence[State], get_initial_field: Callable[[Field], FieldContents], is_exhaustive: bool
) -> State:
    """Return one state that stands for all of `states`, and consume them.

    `is_exhaustive` says that every execution through their common ancestor is in one of them.
    """
    merged_state, ancestor = states[-1], states[-1].path
    for state in states[:-1]:
        ancestor = _find_common_ancestor(ancestor, state.path)
    suffixes = [split_path(state.path, ancestor) for state in states]
    variables = merged_state.variables
    for state, (condition, _) in zip(states[-2::-1], suffixes[-2::-1], strict=True):
        for variable, value in [
            item for item in variables.items() if state.variables.get(item[0]) is not item[1]
        ]:
            other = state.variables.get(variable)
            if isinstance(value, Term) and isinstance(other, Term):
                variables[variable] = t.ite(condition, other, value)
            elif isinstance(value, Map) and isinstance(other, Map):
                variables[variable] = merge_maps(condition, other, value)
            else:
                del variables[variable]
        if state.constants is not merged_state.constants:
            merged_state.constants = dict(state.constants.items() & merged_state.constants.items())
        if state.heap is not merged_state.heap:
            merged_state.heap = {
                heap_field: merge_fields(
                    condition,
                    *(
                        heap.get(heap_field) or get_initial_field(heap_field)
                        for heap in (state.heap, merged_state.heap)
                    ),
                )
                for heap_field in state.heap | merged_state.heap
            }
    merged_state.path = ancestor
    for _, assumptions in suffixes:
        for assumption, about in assumptions:
            merged_state.extend_path(assumption, about=about)
    if not is_exhaustive:
        merged_state.extend_path(t.or_(*(condition for condition, _ in suffixes)), is_branch=True)
    return merged_state
