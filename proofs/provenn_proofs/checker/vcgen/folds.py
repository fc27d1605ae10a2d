"""`Fold`: exact formulas over listed indices, and axioms for a length that is not known.

The axioms are facts about finite sequences that need induction, which the solver cannot do.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.ir.expressions import Type
from provenn_proofs.checker.logic import floats as f
from provenn_proofs.checker.logic import sums
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.quantifiers import create_fresh_variable, forall
from provenn_proofs.checker.logic.terms import BOOL, FALSE, FLOAT, INT, ONE, ZERO, Term
from provenn_proofs.checker.vcgen.heap import Map
from provenn_proofs.checker.vcgen.state import State

if TYPE_CHECKING:
    from provenn_proofs.checker.vcgen.generator import Generator

type Keys = list[Term]


def execute_fold(generator: Generator, fold: ir.Fold, state: State) -> None:
    length = generator.evaluate(fold.length, state)
    operands = [operand for name in fold.operands if isinstance(operand := state.variables[name], Map)]
    indices = generator.list_indices(ZERO, length, state)
    if indices is None:
        results = _AxiomaticFold(generator, state, length, operands).apply_operation(fold.operation)
    else:
        results = _ExpandedFold(list(map(t.constant, indices)), length, operands).apply_operation(
            fold.operation
        )
    state.variables.update(zip(fold.targets, results, strict=True))


def _convert_to_indicator(condition: Term) -> Term:
    return t.ite(condition, ONE, ZERO)


def _is_less(left: Keys, right: Keys) -> Term:
    """Python's `<` on numbers or on tuples of them."""
    result = FALSE
    for first, second in reversed(list(zip(left, right, strict=True))):
        if first.sort is BOOL:
            first, second = _convert_to_indicator(first), _convert_to_indicator(second)
        is_less, is_equal = (f.lt, f.eq) if first.sort is FLOAT else (t.lt, t.eq)
        result = t.or_(is_less(first, second), t.and_(is_equal(first, second), result))
    return result


def _is_same(left: Keys, right: Keys) -> Term:
    """All NaNs are one key, although the ordered encoding has many."""
    return t.and_(
        *(
            t.or_(t.eq(a, b), t.and_(f.is_nan(a), f.is_nan(b))) if a.sort is FLOAT else t.eq(a, b)
            for a, b in zip(left, right, strict=True)
        )
    )


def _read_sort_keys(operands: Sequence[Map], index: Term) -> Keys:
    """NaN counts as infinity, so that the order is total and the result is a permutation."""
    keys = _read_keys(operands, index)
    return [t.ite(f.is_nan(key), f.INFINITY, key) if key.sort is FLOAT else key for key in keys]


def _read_keys(operands: Sequence[Map], index: Term) -> Keys:
    return [operand(index) for operand in operands]


def _is_better(operation: ir.Operation, challenger: Keys, best: Keys) -> Term:
    return _is_less(challenger, best) if operation is ir.Operation.ARGMIN else _is_less(best, challenger)


class _ExpandedFold:
    def __init__(self, indices: list[Term], length: Term, operands: list[Map]) -> None:
        self._indices, self._length, self._operands = indices, length, operands

    def apply_operation(self, operation: ir.Operation) -> list[Term | Map]:
        first = self._operands[0]
        match operation:
            case ir.Operation.SUM:
                return [self._create_sum(first, t.zero_like(first(ZERO)))]
            case ir.Operation.FIND:
                return [self._find_first_index(first)]
            case ir.Operation.FILTER:
                count = self._create_sum(lambda index: _convert_to_indicator(first(index)))
                return [
                    count,
                    Map(lambda rank: self._find_first_index(lambda index: self._has_rank(index, rank))),
                ]
            case ir.Operation.SORT:
                get_rank = cache(self._compute_sorted_rank)
                return [Map(lambda rank: self._find_first_index(lambda index: t.eq(get_rank(index), rank)))]
            case ir.Operation.SAME_MULTISET:
                return [self._is_same_multiset()]
        best, best_keys = ZERO, _read_keys(self._operands, ZERO)
        for index in self._indices[1:]:
            keys = _read_keys(self._operands, index)
            is_better = t.and_(t.lt(index, self._length), _is_better(operation, keys, best_keys))
            best = t.ite(is_better, index, best)
            best_keys = [t.ite(is_better, *pair) for pair in zip(keys, best_keys, strict=True)]
        return [best]

    def _create_sum(self, get_term: Callable[[Term], Term], zero: Term = ZERO) -> Term:
        parts = [(t.ite(t.lt(index, self._length), get_term(index), zero), 1) for index in self._indices]
        return t.combine_linear(zero.sort, parts)

    def _find_first_index(self, is_match: Callable[[Term], Term]) -> Term:
        result = self._length
        for index in reversed(self._indices):
            result = t.ite(t.and_(t.lt(index, self._length), is_match(index)), index, result)
        return result

    def _has_rank(self, index: Term, rank: Term) -> Term:
        mask = self._operands[0]
        earlier = t.combine_linear(
            INT, [(_convert_to_indicator(mask(other)), 1) for other in self._indices[: index.data]]
        )
        return t.and_(mask(index), t.eq(earlier, rank))

    def _compute_sorted_rank(self, index: Term) -> Term:
        keys = _read_sort_keys(self._operands, index)

        def count_if_before(other: Term) -> Term:
            other_keys = _read_sort_keys(self._operands, other)
            return _convert_to_indicator(
                t.not_(_is_less(keys, other_keys)) if other.data < index.data else _is_less(other_keys, keys)
            )

        return self._create_sum(count_if_before)

    def _is_same_multiset(self) -> Term:
        sides = self._operands[: len(self._operands) // 2], self._operands[len(self._operands) // 2 :]
        left, right = (
            [(t.lt(index, self._length), _read_keys(side, index)) for index in self._indices]
            for side in sides
        )
        for entry in list(left):
            if entry in right:
                left.remove(entry)
                right.remove(entry)

        def count(keys: Keys, entries: list[tuple[Term, Keys]]) -> Term:
            return t.combine_linear(
                INT,
                [
                    (_convert_to_indicator(t.and_(is_valid, _is_same(keys, other))), 1)
                    for is_valid, other in entries
                ],
            )

        return t.and_(
            *(t.implies(is_valid, t.eq(count(keys, left), count(keys, right))) for is_valid, keys in left)
        )


class _AxiomaticFold:
    def __init__(self, generator: Generator, state: State, length: Term, operands: list[Map]) -> None:
        self._symbols, self._state, self._length, self._operands = generator.symbols, state, length, operands
        self._first, self._second = create_fresh_variable(), create_fresh_variable()

    def apply_operation(self, operation: ir.Operation) -> list[Term | Map]:
        match operation:
            case ir.Operation.SUM:
                return [self._create_sum(self._operands[0](self._first))]
            case ir.Operation.FIND:
                return [self._find_first_index()]
            case ir.Operation.FILTER:
                return self._filter_indices()
            case ir.Operation.SORT:
                return [self._sort_indices()]
            case ir.Operation.SAME_MULTISET:
                return [self._is_same_multiset()]
        return [self._find_extremum(operation)]

    def _create_unknown(self, name: str) -> Map:
        return self._symbols.create_map(name, Type(INT), self._state.binders)

    def _for_each(self, condition: Term, stop: Term | None = None) -> Term:
        return forall([self._first], t.implies(t.within(ZERO, self._first, stop or self._length), condition))

    def _for_each_pair(self, condition: Term, stop: Term) -> Term:
        is_pair = t.and_(t.le(ZERO, self._first), t.lt(self._first, self._second), t.lt(self._second, stop))
        return forall([self._first, self._second], t.implies(is_pair, condition))

    def _assume_axioms(self, *axioms: Term, about: Map | None = None) -> None:
        """Only for a length >= 0, so that the axioms are consistent in every state."""
        is_valid = self._state.decide(t.le(ZERO, self._length))
        for axiom in axioms:
            self._state.extend_path(t.implies(is_valid, axiom), about=about(ZERO).data if about else None)

    def _create_sum(self, term: Term) -> Term:
        if term.height:
            raise Unsupported("a quantifier inside a sum of unknown length")
        return sums.create_sum(self._first, ZERO, self._length, term)

    def _has_no_nan(self) -> Term:
        keys = _read_keys(self._operands, self._first)
        return self._for_each(t.and_(*(f.is_number(key) for key in keys if key.sort is FLOAT)))

    def _find_first_index(self) -> Term:
        mask, match = self._operands[0], self._create_unknown("match")()
        is_match = t.or_(t.eq(match, self._length), mask(match))
        self._assume_axioms(
            t.le(ZERO, match),
            t.le(match, self._length),
            is_match,
            self._for_each(t.not_(mask(self._first)), match),
        )
        return match

    def _find_extremum(self, operation: ir.Operation) -> Term:
        best = self._create_unknown("best")()
        keys, best_keys = _read_keys(self._operands, self._first), _read_keys(self._operands, best)
        is_optimal = t.implies(
            self._has_no_nan(), self._for_each(t.not_(_is_better(operation, keys, best_keys)))
        )
        is_empty = self._state.decide(t.le(self._length, ZERO))
        self._assume_axioms(t.or_(is_empty, t.within(ZERO, best, self._length)), t.or_(is_empty, is_optimal))
        return best

    def _filter_indices(self) -> list[Term | Map]:
        mask, first, second = self._operands[0], self._first, self._second
        count, source, rank = self._create_unknown("count")(), *map(self._create_unknown, ("source", "rank"))
        has_rank = t.and_(t.within(ZERO, rank(first), count), t.eq(source(rank(first)), first))
        self._assume_axioms(
            t.le(ZERO, count),
            t.le(count, self._length),
            t.eq(count, self._create_sum(_convert_to_indicator(mask(first)))),
            self._for_each(t.and_(t.within(ZERO, source(first), self._length), mask(source(first))), count),
            self._for_each_pair(t.lt(source(first), source(second)), count),
            self._for_each(t.implies(mask(first), has_rank)),
        )
        return [count, source]

    def _sort_indices(self) -> Map:
        first, (source, rank) = self._first, map(self._create_unknown, ("source", "rank"))
        inverses = [
            t.and_(t.within(ZERO, forward(first), self._length), t.eq(backward(forward(first)), first))
            for forward, backward in ((source, rank), (rank, source))
        ]
        # Redundant, but it makes a read of the unsorted keys trigger the axiom.
        is_moved = _is_same(
            _read_keys(self._operands, source(rank(first))), _read_keys(self._operands, first)
        )
        earlier, later = (_read_keys(self._operands, source(index)) for index in (first, self._second))
        is_ordered = self._for_each_pair(t.not_(_is_less(later, earlier)), self._length)
        self._assume_axioms(
            self._for_each(inverses[0]),
            self._for_each(t.and_(inverses[1], is_moved)),
            t.implies(self._has_no_nan(), is_ordered),
            about=source,
        )
        return source

    def _is_same_multiset(self) -> Term:
        keys, middle = _read_keys(self._operands, self._first), len(self._operands) // 2
        value = [create_fresh_variable(key.sort) for key in keys[:middle]]
        counts = [
            self._create_sum(_convert_to_indicator(_is_same(side, value)))
            for side in (keys[:middle], keys[middle:])
        ]
        return forall(value, t.eq(*counts))
