"""Symbols for unknown values, and the references of heap objects.

Objects that exist on entry have references <= 0, and each allocation takes the next positive constant. Where
a loop or a callee may have allocated, a gap is skipped, which is wider than any number of live objects.
"""

import re
from functools import cache

from provenn_proofs.checker.ir.expressions import MAX_LENGTH, Field, Type, get_integer_limits
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import FLOAT, ZERO, Symbol, Term
from provenn_proofs.checker.vcgen.heap import FieldContents, Map, merge_maps
from provenn_proofs.checker.vcgen.intervals import simplify_comparison

REFERENCE_GAP = 2**64
_SKOLEM_NAME = re.compile(r"some\d+_\d+|any!\d+")  # reserved by `split_goal` and `Prover.find_failures`


class SymbolTable:
    """`input_values` replaces input terms by constants, as bounded checking does with lengths."""

    def __init__(
        self,
        has_boxed_floats: bool,
        max_length: int = MAX_LENGTH,
        input_values: dict[Term, Term] | None = None,
    ) -> None:
        self.next_reference = 1
        self._has_boxed_floats, self._max_length = has_boxed_floats, max_length
        self._input_values = {} if input_values is None else input_values
        self._symbol_count = 0
        self._input_names: set[str] = set()  # the solver identifies symbols by name
        self.get_initial_field = cache(self._create_initial_field)

    def allocate_references(self, count: int = 1) -> int:
        """Return the first of `count` new references."""
        self.next_reference += count
        return self.next_reference - count

    def create_symbol(self, name: str, value_type: Type) -> Symbol:
        """Return a new symbol for a value that the procedure computes."""
        self._symbol_count += 1
        while f"{name}!{self._symbol_count}" in self._input_names:
            self._symbol_count += 1
        return self._declare_symbol(f"{name}!{self._symbol_count}", value_type, None, self.next_reference - 1)

    def create_map(self, name: str, value_type: Type, binders: tuple[Term, ...]) -> Map:
        """Return an unknown map, which inside quantifiers is a function of their variables too."""
        symbol = self.create_symbol(name, value_type)
        return Map(lambda *indices: t.apply(symbol, *binders, *indices))

    def create_field(self, field: Field) -> FieldContents:
        """Return unknown contents for `field`. Objects that are allocated later may hold any reference."""
        symbol = self.create_symbol(field.name, field.type._replace(is_reference=False))
        return FieldContents(
            cache(lambda reference: Map(lambda *indices: t.apply(symbol, reference, *indices)))
        )

    def create_input(self, name: str, value_type: Type, *prefix: Term) -> Map:
        """Return the value of a parameter, or of a field of an object, on entry."""
        self._input_names.add(name)
        symbol = self._declare_symbol(name, value_type, self._max_length, 0)

        def read(*indices: Term) -> Term:
            value = t.apply(symbol, *prefix, *indices)
            return self._input_values.get(value, value)

        return Map(read)

    def propagate_constants(self, fact: Term) -> None:
        """Replace by its constant each input that `fact`, which holds on every path, equates with one."""
        for part in t.list_conjuncts(fact):
            atom, value = (part.args[0], t.FALSE) if part.op == "not" else (part, t.TRUE)
            if part.op == "=0":
                terms, offset = t.split_linear(part.args[0])
                (atom, weight), *others = terms
                if others or abs(weight) != 1:
                    continue
                value = t.constant(-offset * weight)
            elif part.op == "=":
                atom, value = sorted(part.args, key=lambda each: each.is_constant)
            if (
                atom.op == "apply"
                and value.is_constant
                and value.sort is atom.sort
                and value.data == value.data
            ):
                self._input_values[atom] = value
        self.get_initial_field.cache_clear()

    def redeclare_length(self, length: Term) -> Term:
        """Return this table's term for an input length of another table."""
        return t.apply(length.data._replace(limits=(0, self._max_length)), *length.args)

    def _declare_symbol(
        self, name: str, value_type: Type, max_length: int | None, max_reference: int
    ) -> Symbol:
        name = f"{name}!user" if _SKOLEM_NAME.fullmatch(name) else name
        limits: tuple[int, int | None] | None = None
        if value_type.is_length:
            is_dimension = value_type.bits and max_length is None  # an empty array takes no memory
            limits = 0, get_integer_limits(value_type.bits)[1] if is_dimension else max_length
        elif value_type.is_reference:
            limits = -REFERENCE_GAP, max_reference
        elif value_type.bits:
            limits = get_integer_limits(value_type.bits)
        return Symbol(
            name, value_type.sort, limits, boxed=self._has_boxed_floats and value_type.sort is FLOAT
        )

    def _create_initial_field(self, field: Field) -> FieldContents:
        later_symbol = self._declare_symbol(
            f"{field.name}!later", field.type._replace(is_reference=False), None, 0
        )

        @cache
        def load(reference: Term) -> Map:
            if field.is_array and reference.is_constant and reference.data <= 0:
                # A symbol of its own: this omits only the congruence with symbolic references.
                return self.create_input(f"{field.name}!at{-reference.data}", field.type)
            return merge_maps(
                simplify_comparison(t.le(reference, ZERO)),
                self.create_input(field.name, field.type, reference),
                Map(lambda *indices: t.apply(later_symbol, reference, *indices)),
            )

        return FieldContents(load)
