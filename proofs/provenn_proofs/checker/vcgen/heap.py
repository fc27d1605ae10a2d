"""Symbolic maps and heap fields.

A map is a function from index terms to a term, so reads are resolved while formulas are built and the
solver needs no array theory. A field maps references to maps: aliasing is a conditional, not a case split.
"""

from collections.abc import Callable

from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import FALSE, TRUE, Term
from provenn_proofs.checker.vcgen.intervals import simplify_comparison


class Map:
    """An immutable total function of integer terms. A scalar is a map without indices."""

    __slots__ = ("_cache", "_function", "_parent", "constant_entries")

    def __init__(self, function: Callable[..., Term]) -> None:
        self._function = function
        self._cache: dict[tuple[Term, ...], Term] = {}
        # A run of stores at constant indices is one dictionary over `_parent`.
        self.constant_entries: dict[tuple[Term, ...], Term] = {}
        self._parent = self

    def __call__(self, *indices: Term) -> Term:
        if (value := self._cache.get(indices)) is None:
            value = self._cache[indices] = self._function(*indices)
        return value

    def store(self, indices: tuple[Term, ...], value: Term) -> Map:
        """Return the map that differs from this one at `indices` only."""
        is_constant = all(index.is_constant for index in indices)
        parent = self._parent if is_constant else self
        entries = {**self.constant_entries, indices: value} if is_constant else {indices: value}

        def read(*at: Term) -> Term:
            if at in entries:
                return entries[at]
            result = parent(*at)
            if not (is_constant and all(index.is_constant for index in at)):
                for key, entry in entries.items():
                    result = t.ite(t.and_(*map(t.eq, at, key, strict=True)), entry, result)
            return result

        stored = Map(read)
        if is_constant:
            stored.constant_entries, stored._parent = entries, parent
        return stored


def merge_maps(condition: Term, if_true: Map, if_false: Map) -> Map:
    if if_true is if_false or condition.is_constant:
        return if_false if condition is FALSE else if_true
    return Map(lambda *indices: t.ite(condition, if_true(*indices), if_false(*indices)))


def compare_references(left: Term, right: Term) -> Term:
    return simplify_comparison(t.eq(left, right))


class FieldContents:
    """One heap field at one program point: `entries` for pairwise distinct references, else `load_other`."""

    __slots__ = ("_cache", "entries", "load_other")

    def __init__(self, load_other: Callable[[Term], Map], entries: dict[Term, Map] | None = None) -> None:
        self.load_other, self.entries = load_other, entries or {}
        self._cache = dict(self.entries)

    def load(self, reference: Term) -> Map:
        if (contents := self._cache.get(reference)) is None:
            if reference.op == "ite":
                contents = merge_maps(reference.args[0], *map(self.load, reference.args[1:]))
            else:
                contents = self.load_other(reference)
                for other, entry in (
                    () if reference.is_constant and self._has_constant_keys() else self.entries.items()
                ):
                    contents = merge_maps(compare_references(reference, other), entry, contents)
            self._cache[reference] = contents
        return contents

    def _has_constant_keys(self) -> bool:
        return all(reference.is_constant for reference in self.entries)

    def store(self, reference: Term, contents: Map) -> FieldContents:
        if reference in self.entries or all(
            (reference.is_constant and other.is_constant) or compare_references(reference, other) is FALSE
            for other in self.entries
        ):
            return FieldContents(self.load_other, {**self.entries, reference: contents})
        return FieldContents(self.load, {reference: contents})


def merge_fields(condition: Term, if_true: FieldContents, if_false: FieldContents) -> FieldContents:
    if if_true is if_false or condition is TRUE:
        return if_true
    references = {**if_true.entries, **if_false.entries}
    is_flat = len(references) == max(len(if_true.entries), len(if_false.entries)) or all(
        reference.is_constant for reference in references
    )

    def load(reference: Term) -> Map:
        return merge_maps(condition, if_true.load(reference), if_false.load(reference))

    if is_flat and if_true.load_other is if_false.load_other:
        return FieldContents(if_true.load_other, {reference: load(reference) for reference in references})
    return FieldContents(FieldContents(load).load)
