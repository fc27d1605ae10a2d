"""The symbolic inputs of a procedure, and the Python objects that a model gives them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.frontend import values
from provenn_proofs.checker.frontend.types import Kind
from provenn_proofs.checker.frontend.unit import Unit
from provenn_proofs.checker.ir.expressions import LIST_LENGTH
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.solver import Concrete
from provenn_proofs.checker.logic.terms import BOOL, FLOAT, INT, Term
from provenn_proofs.checker.vcgen.generator import Generator
from provenn_proofs.checker.vcgen.state import State

type Model = Mapping[Term, Concrete]
type Arguments = dict[str, object]
type Builder = Callable[
    [Model, dict[object, object]], object
]  # the dictionary holds the objects built so far

_DTYPES = {(FLOAT, 0): np.float64, (INT, 64): np.int64, (INT, 32): np.int32, (BOOL, 0): np.bool_}


@dataclass(frozen=True)
class Length:
    term: Term
    path: str
    axis: int
    is_nested: bool  # of an element of another sequence


@dataclass
class Inputs:
    """Covers the first `get_capacity(length)` items of each sequence."""

    unit: Unit
    generator: Generator
    state: State
    get_capacity: Callable[[Length], int]
    scalars: dict[Term, tuple[str, bool]] = field(default_factory=dict)  # the path, and if it is an element
    lengths: list[Length] = field(default_factory=list)
    references: list[Term] = field(default_factory=list)
    flags: list[Term] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._builders = {
            name: self._visit_value(value, name, 0) for name, value in self.unit.arguments.items()
        }

    @property
    def structure(self) -> list[Term]:
        """The terms besides `scalars` that a model must give."""
        return [*(length.term for length in self.lengths), *self.references, *self.flags]

    def build_arguments(self, model: Model, *, as_arrays: bool = False) -> Arguments:
        """A kernel array becomes a list, as in debug mode, or with `as_arrays` a NumPy array."""
        objects: dict[object, object] = {"as_arrays": as_arrays}
        for contents, reference in self.unit.global_lists.values():
            objects["list", reference.reference.data] = contents
        return {name: build(model, objects) for name, build in self._builders.items()}

    def _evaluate_term(self, term: Term, registry: list[Term] | None = None) -> Term:
        value = self.generator.evaluate(term, self.state)
        if registry is not None:
            registry.append(value)
        return value

    def _add_length(self, term: Term, path: str, axis: int, is_nested: bool) -> tuple[Term, int]:
        self.lengths.append(length := Length(self._evaluate_term(term), path, axis, is_nested))
        return length.term, length.term.data if length.term.is_constant else self.get_capacity(length)

    def _visit_value(self, value: values.Value, path: str, depth: int) -> Builder:
        match value:
            case values.Scalar():
                self.scalars[term := self._evaluate_term(value.term)] = path, depth > 0
                return lambda model, objects: _read_model(model, term)
            case values.Tuple(items, record):
                names = getattr(record, "_fields", range(len(items)))
                parts = [
                    self._visit_value(item, f"{path}.{name}", depth)
                    for name, item in zip(names, items, strict=True)
                ]
                create: Callable[..., object] = record or (lambda *items: items)
                return lambda model, objects: create(*(part(model, objects) for part in parts))
            case values.Union():
                cases = [
                    (self._evaluate_term(test, self.flags), self._visit_value(option, path, depth))
                    for test, option in values.list_cases(value)
                ]
                return lambda model, objects: next(
                    build for test, build in cases if _read_model(model, test)
                )(model, objects)
            case values.Sequence():
                return self._visit_sequence(value, path, depth)
            case values.ListReference():
                return self._visit_list(value, path, depth)
            case values.ArrayView():
                return self._visit_array(value, path)
        assert isinstance(value, values.Static)
        return lambda model, objects: value.value

    def _visit_sequence(self, sequence: values.Sequence, path: str, depth: int) -> Builder:
        length, capacity = self._add_length(sequence.length, path, depth, depth > 0)
        is_tuple = self._evaluate_term(values.get_tuple_flag(sequence), self.flags)
        items = [
            self._visit_value(sequence.get_item(t.constant(index)), path, depth + 1)
            for index in range(capacity)
        ]

        def build(model: Model, objects: dict[object, object]) -> object:
            built_items = [item(model, objects) for item in items[: int(_read_model(model, length))]]
            return tuple(built_items) if _read_model(model, is_tuple) else built_items

        return build

    def _visit_list(self, value: values.ListReference, path: str, depth: int) -> Builder:
        reference, get_field = (
            self._evaluate_term(value.reference, self.references),
            self.generator.symbols.get_initial_field,
        )
        maps = [get_field(item_type).load(reference) for item_type in ty.get_list_fields(value.type.element)]
        sequence_type = ty.SequenceType(value.type.element, value.type.kind)
        get_item = values.create_item_getter(value.type.element, list(maps))
        build = self._visit_sequence(
            values.Sequence(
                sequence_type, get_field(LIST_LENGTH).load(reference)(), get_item, value.is_tuple
            ),
            path,
            depth,
        )
        return partial(_build_once, "list", reference, build)

    def _visit_array(self, view: values.ArrayView, path: str) -> Builder:
        reference = self._evaluate_term(view.reference, self.references)
        contents = self.generator.symbols.get_initial_field(ty.get_array_field(view.type)).load(reference)
        lengths, capacities = zip(
            *(self._add_length(length, path, axis, False) for axis, length in enumerate(view.shape)),
            strict=True,
        )
        elements = {indices: contents(*map(t.constant, indices)) for indices in np.ndindex(capacities)}
        self.scalars |= dict.fromkeys(elements.values(), (path, True))

        def build(model: Model, objects: dict[object, object]) -> object:
            shape = [int(_read_model(model, length)) for length in lengths]
            items = [_read_model(model, elements[indices]) for indices in np.ndindex(*shape)]
            array: NDArray[Any] = np.array(
                items, _DTYPES[view.type.element.sort, view.type.element.bits]
            ).reshape(shape)
            return array if view.type.kind is Kind.ARRAY or objects["as_arrays"] else array.tolist()

        return partial(_build_once, "array", reference, build)


def _build_once(
    kind: str, reference: Term, build: Builder, model: Model, objects: dict[object, object]
) -> object:
    if (key := (kind, _read_model(model, reference))) not in objects:
        objects[key] = build(model, objects)
    return objects[key]


def _read_model(model: Model, term: Term) -> Concrete:
    value: Concrete = term.data if term.is_constant else model[term]
    return float("nan") if value != value else value  # each NaN is an object of its own
