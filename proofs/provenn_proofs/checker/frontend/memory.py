"""The limit on lengths, for code that may never run.

A proof assumes that no input is longer than `MAX_LENGTH`, because memory does not run out. That says nothing
about speculative code: an annotation, or an element of `all` or `any` after the one that decides it. There
the limit is a condition of each operation that relies on it.
"""

from provenn_proofs.checker.frontend import arithmetic, comprehensions, sequences, values
from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.frontend.context import Context, DomainError
from provenn_proofs.checker.frontend.unit import MemoryUse
from provenn_proofs.checker.frontend.values import Value, wrap_term
from provenn_proofs.checker.ir.expressions import MAX_LENGTH
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import TRUE, ZERO, Term

FITS_IN_MEMORY = "the sequence fits in memory, although the code that builds it may not run"


def is_speculative(context: Context) -> bool:
    """A bounded check skips annotations, and stops `all` and `any` where Python does."""
    unit = context.unit
    return unit.reads_annotations and (context.mode.is_speculative or unit.inferred.is_speculative)


def record_use(context: Context, use: MemoryUse) -> None:
    context.unit.memory_use |= use
    if is_speculative(context):
        context.unit.speculative_memory_use |= use


def has_sequences(value_type: ty.Type) -> bool:
    return any(isinstance(part, ty.SequenceType | ty.ListType) for part in ty.walk_type(value_type))


def is_within_limit(length: Term) -> Term:
    return t.le(length, t.constant(MAX_LENGTH))


def check_object_count(context: Context, count: Term) -> None:
    """Emit the check for a comprehension that allocates an object for each of `count` elements."""
    record_use(context, MemoryUse.ALLOCATES)
    if is_speculative(context):
        context.raise_unless(is_within_limit(count), DomainError, FITS_IN_MEMORY)


def check_argument(context: Context, value: Value) -> None:
    """Emit the check for an argument of a call that its callee's contract replaces."""
    if has_sequences(value.type):
        record_use(context, MemoryUse.PASSES_SEQUENCE)
        if is_speculative(context) and context.unit.inferred.checks_lengths:
            context.raise_unless(_has_valid_lengths(context, value), DomainError, FITS_IN_MEMORY)


def _has_valid_lengths(context: Context, value: Value) -> Term:
    if not has_sequences(value.type):
        return TRUE
    if isinstance(value, values.Union):
        return arithmetic.get_term(
            context.dispatch(value, lambda option: wrap_term(_has_valid_lengths(context, option)))
        )
    if isinstance(value, values.Tuple):
        return t.and_(*(_has_valid_lengths(context, item) for item in value.items))
    items = sequences.read_sequence(context, value)
    has_valid_rows = comprehensions.quantify_range(
        context, ZERO, items.length, lambda index: _has_valid_lengths(context, items.get_item(index))
    )
    return t.and_(is_within_limit(items.length), has_valid_rows)
