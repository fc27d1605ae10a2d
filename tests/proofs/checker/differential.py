"""Runs a function and its lowering on the same arguments, and compares what each one does."""

import copy
import math
import random
import signal
import warnings
from collections import Counter
from contextlib import contextmanager, nullcontext, suppress
from itertools import batched, islice

import numpy as np

from provenn.compiler.native import compile_kernel
from provenn_proofs.checker.budget import Budget
from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import calls, values
from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.frontend.hints import is_instance
from provenn_proofs.checker.frontend.procedures import create_target, lower_target
from provenn_proofs.checker.ir.expressions import LIST_LENGTH, Type, create_variable
from provenn_proofs.checker.ir.interpreter import UNKNOWN, Status, create_map, read_map, run_procedure
from provenn_proofs.checker.ir.statements import AssumptionSource, ObligationKind
from provenn_proofs.checker.ir.typecheck import check_procedure
from provenn_proofs.checker.logic.terms import BOOL, FLOAT, INT
from provenn_proofs.checker.source import unwrap
from provenn_spec.annotations import enforce_annotations
from tests.proofs.checker.grammars import PRELUDE
from tests.proofs.checker.programs import generate_arguments

INPUT_COUNT = 4
KERNEL_INPUT_COUNT = 24
PROGRAMS_PER_MODULE = 25
PROGRAMS_PER_PROOF_LOWERING = 5  # with annotations and candidate invariants, which takes longer
MAX_STEPS = 5000
MAX_LIST_LENGTH = 10**6
MAX_DECODED_LENGTH = 1000
TIMEOUT_SECONDS = 2
NO_CLAIM_KINDS = {
    ObligationKind.DOMAIN,
    ObligationKind.OVERFLOW,
    ObligationKind.ALIASING,
    ObligationKind.INITIALIZATION,
}
NUMPY_CLASSES = {BOOL: np.bool_, INT: np.int64, FLOAT: np.float64}
INDEX = create_variable("index", 0, Type(INT))


class NoClaim(Exception):
    """The lowering does not determine what the function does on these arguments."""


def select_option(value, union_type):
    """Return the index of the option of `union_type` that holds the Python `value`."""

    matches = [index for index, option in enumerate(union_type.options) if is_instance(value, option)]
    # An empty global list has a type of its own.
    return max(matches, key=lambda index: getattr(union_type.options[index], "element", None) == ty.NEVER)


class Encoding:
    """The IR arguments and the IR heap that correspond to Python arguments."""

    def __init__(self, unit, arguments):
        self.heap, self.variables = {}, dict.fromkeys(unit.overlaps.values(), False)
        self.references = {key: each.reference.data for key, (_, each) in unit.global_lists.items()}
        self.objects = []  # each list and array, with its type and its components
        for contents, reference in unit.global_lists.values():
            self.encode_value(contents, reference.type)
        for argument, symbolic in zip(arguments, unit.arguments.values(), strict=True):
            self.bind_parameter(argument, symbolic)
        self.arguments = [self.variables.get(parameter, UNKNOWN) for parameter in unit.procedure.parameters]

    def bind_parameter(self, argument, symbolic):
        if isinstance(symbolic, values.Tuple):
            for pair in zip(argument, symbolic.items, strict=True):
                self.bind_parameter(*pair)
        elif isinstance(symbolic, values.Union):
            chosen = select_option(argument, ty.UnionType(tuple(case.type for _, case in symbolic.cases)))
            self.variables |= {flag: index == chosen for index, (flag, _) in enumerate(symbolic.cases)}
            self.bind_parameter(argument, symbolic.cases[chosen][1])
        else:
            if isinstance(symbolic, values.ArrayView) and symbolic.reference.is_constant:
                self.references[id(argument)] = symbolic.reference.data
            readers, layout = values.flatten_value(symbolic, symbolic.type), ty.get_layout(symbolic.type)
            for read, part, component in zip(
                readers, layout, self.encode_value(argument, symbolic.type), strict=True
            ):
                term = read(*[INDEX] * part.arity)
                self.variables[term.args[0] if part.arity else term] = component

    def encode_items(self, items, element):
        rows = [self.encode_value(item, element) for item in items]
        return [create_map([row[column] for row in rows]) for column in range(len(ty.get_layout(element)))]

    def encode_value(self, value, value_type):
        """Return the components of `value` in the layout of `value_type`."""
        tuple_flag = [isinstance(value, tuple)] * (getattr(value_type, "kind", None) is ty.Kind.LIST_OR_TUPLE)
        match value_type:
            case ty.ScalarType():
                return [value]
            case ty.SingletonType():
                return []
            case ty.TupleType(items):
                return [part for pair in zip(value, items, strict=True) for part in self.encode_value(*pair)]
            case ty.UnionType(options):
                chosen = select_option(value, value_type)
                components = [index == chosen for index in range(len(options) - 1)]
                for index, option in enumerate(options):
                    components += (
                        self.encode_value(value, option)
                        if index == chosen
                        else [UNKNOWN] * len(ty.get_layout(option))
                    )
                return components
            case ty.SequenceType(element):
                return [len(value), *tuple_flag, *self.encode_items(value, element)]
        reference = self.references.setdefault(id(value), -1000 - len(self.references))
        if isinstance(value_type, ty.ListType):
            fields, maps = (
                ty.get_list_fields(value_type.element),
                self.encode_items(value, value_type.element),
            )
            self.heap |= {(field, reference): mapping for field, mapping in zip(fields, maps, strict=True)}
            self.heap[LIST_LENGTH, reference] = len(value)
            components = [reference, *tuple_flag]
        else:
            entries = value.tolist() if value.ndim == 1 else list(map(create_map, value.tolist()))
            self.heap[ty.get_array_field(value_type), reference] = create_map(entries)
            components = [reference, *[0] * value.ndim, *value.shape]
        self.objects.append((value, value_type, components))
        return components

    def list_stale_element_types(self, final_heap):
        """Return the element types of the input lists that a run wrote under another element type."""
        lists = [(parts[0], each.element) for _, each, parts in self.objects if isinstance(each, ty.ListType)]
        return {
            ty.erase_sites(other)
            for reference, written in lists
            if any(
                final_heap[field, reference] is not self.heap[field, reference]
                for field in ty.get_list_fields(written)
            )
            for other_reference, other in lists
            if other_reference == reference and ty.get_list_fields(other) != ty.get_list_fields(written)
        }

    def describe_value(self, value):
        """Return the class and the contents of a Python value, and which argument it is if it is a list."""
        if isinstance(value, np.ndarray):
            return "array", value.shape, [self.describe_value(item) for item in value.ravel().tolist()]
        if isinstance(value, list | tuple):
            reference = self.references.get(id(value)) if isinstance(value, list) else None
            return type(value), reference, list(map(self.describe_value, value))
        return type(value), math.nan if value != value else value


def read_known(value):
    if value is UNKNOWN:
        raise NoClaim(Status.NONDETERMINISTIC)
    return value


def describe_components(value_type, components, heap):
    """Return what `Encoding.describe_value` returns for the value that `components` hold."""
    remaining = iter(components)

    def take_components(part_type):
        return list(islice(remaining, len(ty.get_layout(part_type))))

    def read_range(length):
        if read_known(length) > MAX_DECODED_LENGTH:
            raise NoClaim(Status.OUT_OF_STEPS)
        return range(length)

    match value_type:
        case ty.ScalarType(sort, is_numpy):
            value = read_known(next(remaining))
            return NUMPY_CLASSES[sort] if is_numpy else type(value), math.nan if value != value else value
        case ty.SingletonType(static):
            return type(static.value), static.value
        case ty.TupleType(items, record):
            return (
                record or tuple,
                None,
                [describe_components(item, take_components(item), heap) for item in items],
            )
        case ty.UnionType(options):
            flags = [*islice(remaining, len(options) - 1), True]
            cases = zip(flags, options, list(map(take_components, options)), strict=True)
            return next(
                describe_components(option, parts, heap) for flag, option, parts in cases if read_known(flag)
            )
        case ty.ArrayType(element, _, strides):
            contents = heap[ty.get_array_field(value_type), read_known(next(remaining))]
            axes = list(zip(list(islice(remaining, len(strides))), strides, strict=True))
            shape, items = tuple(len(read_range(length)) for length in remaining), []
            for indices in map(iter, np.ndindex(shape)):
                item = read_map(
                    contents,
                    *(offset + stride * next(indices) if stride else offset for offset, stride in axes),
                )
                items.append(describe_components(ty.ScalarType(element.sort), [item], heap))
            return "array", shape, items
    length, reference = read_known(next(remaining)), None
    is_tuple = (
        read_known(next(remaining))
        if value_type.kind is ty.Kind.LIST_OR_TUPLE
        else value_type.kind is ty.Kind.TUPLE
    )
    maps, layout = list(remaining), ty.get_layout(value_type.element)
    if isinstance(value_type, ty.ListType):
        maps = [heap.get((field, length), UNKNOWN) for field in ty.get_list_fields(value_type.element)]
        length, reference = heap[LIST_LENGTH, length], length if length <= 0 and not is_tuple else None

    def describe_item(index):
        parts = [
            (lambda *rest, mapping=mapping: read_map(mapping, index, *rest))
            if part.arity
            else read_map(mapping, index)
            for mapping, part in zip(maps, layout, strict=True)
        ]
        return describe_components(value_type.element, parts, heap)

    return tuple if is_tuple else list, reference, list(map(describe_item, read_range(length)))


@contextmanager
def limit_cpu_time():
    """Interrupt a function that does not return although its lowering does."""

    def raise_timeout(*_):
        raise TimeoutError(f"the function ran for more than {TIMEOUT_SECONDS} CPU seconds")

    previous_handler = signal.signal(signal.SIGVTALRM, raise_timeout)
    signal.setitimer(signal.ITIMER_VIRTUAL, TIMEOUT_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous_handler)


def lower_function(function, *, reads_annotations=False):
    unit = lower_target(create_target(*unwrap(function)), Budget(60), reads_annotations=reads_annotations)
    check_procedure(unit.procedure)
    return unit


def compare_run(unit, function, arguments):
    """Assert that `function` does on `arguments` what `unit` does, or raise `NoClaim`.

    Compiled code has no run-time checks, so it runs only if `unit` returns.
    """
    encoding = Encoding(unit, arguments)
    outcome = run_procedure(unit.procedure, encoding.arguments, encoding.heap, MAX_STEPS)
    assert outcome.source in (None, AssumptionSource.PRECONDITION), f"a false assumption: {outcome.source}"
    lengths = [length for (field, _), length in outcome.heap.items() if field == LIST_LENGTH]
    if any(length is not UNKNOWN and length > MAX_LIST_LENGTH for length in lengths):
        raise NoClaim("a list that does not fit in memory")
    if outcome.status in (Status.RAISED, Status.FAILED):
        if outcome.origin.kind in NO_CLAIM_KINDS or unit.target.is_compiled:
            raise NoClaim(outcome.origin.kind)
    elif outcome.status is not Status.RETURNED:
        raise NoClaim(outcome.status)
    elif (stale := encoding.list_stale_element_types(outcome.heap)) and stale.isdisjoint(
        unit.read_element_types
    ):
        raise NoClaim("contents that neither the code nor a contract reads")
    else:
        try:
            expected_result = describe_components(unit.summary.result_type, outcome.results, outcome.heap)
            expected_objects = [describe_components(*each[1:], outcome.heap) for each in encoding.objects]
        except RecursionError:  # each insertion wraps the list's map in another one
            raise NoClaim("a map that is nested too deeply to read") from None
    time_limit = nullcontext() if unit.target.is_compiled else limit_cpu_time()  # the first call compiles
    with warnings.catch_warnings(action="ignore"), enforce_annotations(False), time_limit:
        try:
            result = function(*arguments)
        except (
            ArithmeticError,
            LookupError,
            ValueError,
            TypeError,
            AttributeError,
            NameError,
            AssertionError,
        ) as error:
            assert outcome.status is not Status.RETURNED, f"the function raises {error!r}, and the IR returns"
            return "raised"
    assert outcome.status is Status.RETURNED, (
        f"the function returns, and the IR {outcome.status}: {outcome.origin}"
    )
    actual_result = encoding.describe_value(result)
    assert actual_result == expected_result, (
        f"the function returns {actual_result}, and the IR {expected_result}"
    )
    for (value, _, _), expected in zip(encoding.objects, expected_objects, strict=True):
        assert encoding.describe_value(value) == expected, (
            f"an argument becomes {value}, and in the IR {expected}"
        )
    return "returned"


def compare_program(module, program, counts):
    """Compare `program` on several inputs, and add what happened to `counts`."""
    function, rng = getattr(module, program.name), random.Random(program.seed)
    counts["programs"] += 1
    try:
        unit = lower_function(function)
    except Unsupported as error:
        counts[f"unsupported: {error.construct}"] += 1
        return
    counts["supported"] += 1
    if program.seed % PROGRAMS_PER_PROOF_LOWERING == 0:
        counts["lowered for a proof"] += 1
        with suppress(Unsupported):
            lower_function(function, reads_annotations=True)
            counts["supported for a proof"] += 1
    if is_compiled := unit.target.is_compiled:
        function = compile_kernel(function, allocates=False, unaliased=False)
    for _ in range(KERNEL_INPUT_COUNT if is_compiled else INPUT_COUNT):
        table, arguments = module.TABLE[:], generate_arguments(rng, module, unit.arguments, is_compiled)
        initial_arguments = copy.deepcopy(arguments)
        counts["runs"] += 1
        try:
            counts[compare_run(unit, function, arguments)] += 1
        except NoClaim as reason:
            counts[f"no claim: {reason}"] += 1
        except Exception as error:
            error.add_note(f"arguments = {initial_arguments}")
            raise
        finally:
            module.TABLE[:] = table
    counts["compiled"] += is_compiled and bool(function.signatures)


def compare_programs(programs, load_module):
    """Return the counts of `compare_program`, and an exception for each program that disagrees."""
    counts, errors = Counter(), []
    for batch in batched(programs, PROGRAMS_PER_MODULE, strict=False):
        with warnings.catch_warnings(action="ignore"):
            module = load_module("\n".join([PRELUDE, *(program.source for program in batch)]))
        for program in batch:
            try:
                compare_program(module, program, counts)
            except Exception as error:
                error.add_note(program.source)
                errors.append(error)
        calls.clear_definitions()
    return counts, errors
