"""The interpreter, the type checker and the printer, on procedures that are written in the IR."""

import math
from textwrap import dedent

import pytest

from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.ir.expressions import (
    LENGTH,
    REFERENCE,
    Field,
    Type,
    create_variable,
    power,
    select,
)
from provenn_proofs.checker.ir.interpreter import (
    UNKNOWN,
    RangeError,
    Status,
    create_map,
    evaluate,
    run_procedure,
)
from provenn_proofs.checker.ir.printer import format_procedure
from provenn_proofs.checker.ir.typecheck import IllFormedError, check_procedure
from provenn_proofs.checker.logic import floats as f
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import BOOL, FALSE, FLOAT, INT, ONE, TRUE, ZERO

COUNT, INDEX, TOTAL = (create_variable(name, 1, Type(INT)) for name in ("count", "index", "total"))
FLAG, WEIGHT = create_variable("flag", 2, Type(BOOL)), create_variable("weight", 3, Type(FLOAT))
TABLE, OBJECT = create_variable("table", 4, Type(INT, 1)), create_variable("object", 5, REFERENCE)
ITEMS = Field("items", Type(INT, 1))
ORIGIN = ir.Origin(ir.ObligationKind.ASSERTION, "file.py:1", "count > 0", "the assertion holds")
IS_POSITIVE, CLEAR_TOTAL = t.lt(ZERO, COUNT), ir.Assign([TOTAL], [ZERO])


def create_procedure(*body, results=(TOTAL,)):
    return ir.Procedure("subject", [COUNT], results, body=list(body))


def run_checked(procedure, count, heap=None):
    check_procedure(procedure)
    return run_procedure(procedure, [count], heap, max_steps=500)


def create_summation():
    block = ir.Block([], [TOTAL])
    step = ir.Assign([INDEX, TOTAL], [t.add(INDEX, ONE), t.add(TOTAL, INDEX)])
    loop = ir.Loop(
        [ir.Invariant(t.lt(TOTAL, ZERO), ORIGIN)],
        [ir.If(t.eq(INDEX, COUNT), [ir.Exit(block)], []), step],
        ORIGIN,
    )
    block.body += [ir.Assign([INDEX, TOTAL], [ZERO, ZERO]), loop]
    return create_procedure(block)


def test_loop_assigns_in_parallel_and_ignores_false_invariant():
    assert run_checked(create_summation(), 5).results == [10]


def test_infinite_loop_runs_out_of_steps():
    assert run_checked(create_summation(), -1).status is Status.OUT_OF_STEPS


def test_huge_power_runs_out_of_steps():
    procedure = create_procedure(ir.Assign([TOTAL], [power(COUNT, COUNT)]))
    assert run_checked(procedure, 3).results == [27]
    assert run_checked(procedure, 10**12).status is Status.OUT_OF_STEPS


@pytest.mark.parametrize(
    ("statement", "status"),
    [
        (ir.RaiseUnless(IS_POSITIVE, IndexError, ORIGIN), Status.RETURNED),
        (ir.RaiseUnless(IS_POSITIVE, ValueError, ORIGIN), Status.RAISED),
        (ir.Assert(IS_POSITIVE, ORIGIN), Status.FAILED),
        (ir.Assume(IS_POSITIVE, ir.AssumptionSource.PRECONDITION), Status.REJECTED),
    ],
)
def test_try_catches_only_subclasses_of_its_exception(statement, status):
    procedure = create_procedure(ir.Try([statement, ir.Assign([TOTAL], [ONE])], LookupError, [CLEAR_TOTAL]))
    assert run_checked(procedure, 1).results == [1]
    outcome = run_checked(procedure, 0)
    assert outcome.status is status
    assert list(outcome.results) == [0] * (status is Status.RETURNED)
    assert outcome.exception is (ValueError if status is Status.RAISED else None)
    assert outcome.origin is (ORIGIN if status in (Status.RAISED, Status.FAILED) else None)


def test_arbitrary_value_matters_only_where_it_decides():
    procedure = create_procedure(ir.Havoc([FLAG, TOTAL]), ir.Assert(t.or_(FLAG, IS_POSITIVE), ORIGIN))
    assert run_checked(procedure, 1).results == [UNKNOWN]
    assert run_checked(procedure, 0).status is Status.NONDETERMINISTIC
    assert evaluate(t.div(ONE, COUNT), {COUNT: 0}) is UNKNOWN


def test_nan_is_the_same_as_itself_but_not_equal():
    variables = {WEIGHT: float("nan")}
    assert evaluate(t.eq(WEIGHT, f.neg(WEIGHT)), variables) is True
    assert evaluate(f.eq(WEIGHT, WEIGHT), variables) is False


def test_maps_are_values():
    procedure = create_procedure(
        ir.DefineMap(TABLE, [INDEX], t.add(INDEX, COUNT)),
        ir.Assign([COUNT], [ZERO]),
        ir.Allocate(OBJECT),
        ir.Store(ITEMS, OBJECT, (), TABLE),
        ir.Store(ITEMS, OBJECT, [ONE], t.constant(9)),
        ir.Load(INDEX, ITEMS, OBJECT, [ONE]),
        ir.Assign([TOTAL], [select(TABLE, ONE)]),
        results=[INDEX, TOTAL],
    )
    assert run_checked(procedure, 4).results == [9, 5]


def test_havoc_field_leaves_initial_heap_unchanged():
    heap, load = {(ITEMS, -1): create_map([7])}, ir.Load(TOTAL, ITEMS, COUNT, [ZERO])
    assert run_checked(create_procedure(ir.HavocField(ITEMS), load), -1, heap).results == [UNKNOWN]
    assert run_checked(create_procedure(load), -1, heap).results == [7]


def test_for_all_stops_at_first_false_condition():
    body = [ir.RaiseUnless(t.lt(INDEX, t.constant(2)), IndexError, ORIGIN)]
    procedure = create_procedure(
        ir.ForAll(FLAG, INDEX, ZERO, t.constant(5), body, t.lt(INDEX, COUNT)), results=[FLAG]
    )
    assert run_checked(procedure, 1).results == [False]
    assert run_checked(procedure, 2).exception is IndexError


@pytest.mark.parametrize(
    ("operation", "columns", "expected"),
    [
        (ir.Operation.ARGMIN, [[2.0, 1.0, 1.0]], 1),
        (ir.Operation.ARGMIN, [[math.nan, 1.0, 0.0]], 0),
        (ir.Operation.ARGMAX, [[1.0, math.nan, 1.0], [0.0, 5.0, 2.0]], 2),
        (ir.Operation.SAME_MULTISET, [[1.0, float("nan"), 1.0], [1.0, 1.0, float("nan")]], True),
        (ir.Operation.SAME_MULTISET, [[1.0, 2.0, 1.0], [1.0, 2.0, 2.0]], False),
    ],
)
def test_fold_on_ties_and_nan(operation, columns, expected):
    keys = [create_variable("keys", serial, Type(FLOAT, 1)) for serial in range(len(columns))]
    target = FLAG if operation is ir.Operation.SAME_MULTISET else INDEX
    procedure = ir.Procedure(
        "subject", keys, [target], body=[ir.Fold(operation, [target], t.constant(3), keys)]
    )
    check_procedure(procedure)
    assert run_procedure(procedure, list(map(create_map, columns))).results == [expected]


def test_unchecked_call_that_fails_returns_arbitrary_values():
    callee = create_procedure(ir.Assert(IS_POSITIVE, ORIGIN), CLEAR_TOTAL)
    checked, unchecked = (
        create_procedure(ir.Call(callee, [COUNT], [TOTAL], ORIGIN, each)) for each in (True, False)
    )
    assert run_checked(checked, 0).status is Status.FAILED
    assert [run_checked(unchecked, count).results for count in (0, 1)] == [[UNKNOWN], [0]]


@pytest.mark.parametrize(
    ("value_type", "valid", "invalid"), [(LENGTH, 0, -1), (Type(INT, bits=32), 2**31 - 1, 2**31)]
)
def test_value_outside_its_type_is_an_error(value_type, valid, invalid):
    target = create_variable("target", 6, value_type)
    procedure = create_procedure(ir.Assign([target], [COUNT]), results=[target])
    assert run_checked(procedure, valid).results == [valid]
    with pytest.raises(RangeError, match=f"target = {invalid}"):
        run_checked(procedure, invalid)


def create_exit_from_quantifier():
    block = ir.Block([])
    block.body.append(ir.ForAll(FLAG, INDEX, ZERO, COUNT, [ir.Exit(block)], TRUE))
    return block


WRITE = ir.Store(ITEMS, COUNT, [ZERO], ONE)
ILL_FORMED = {
    "sort of a target": ([ir.Assign([TOTAL], [TRUE])], "expected the types"),
    "sort of an operand": ([ir.Assign([WEIGHT], [f.neg(COUNT)])], "expected the types"),
    "sort of a condition": ([ir.If(COUNT, [], [])], "expected the types"),
    "map as a number": ([ir.Havoc([TABLE]), ir.Assign([TOTAL], [t.add(TABLE, ONE)])], "expected the types"),
    "arity of select": (
        [ir.Havoc([TABLE]), ir.Assign([TOTAL], [select(TABLE, ONE, ONE)])],
        "expected the types",
    ),
    "arity of a load": ([ir.Load(TOTAL, ITEMS, COUNT)], "expected the types"),
    "operand of a fold": (
        [ir.Havoc([TABLE]), ir.Fold(ir.Operation.FIND, [TOTAL], COUNT, [TABLE])],
        "expected the types",
    ),
    "argument count": ([ir.Call(create_procedure(CLEAR_TOTAL), [], [TOTAL], ORIGIN)], "expected the types"),
    "repeated target": ([ir.Assign([TOTAL, TOTAL], [ZERO, ONE])], "not distinct"),
    "assigned in one branch": ([ir.If(IS_POSITIVE, [CLEAR_TOTAL], [])], "unassigned"),
    "assigned in a block": ([ir.Block([CLEAR_TOTAL]), ir.Split(INDEX, TOTAL)], "`total` may be unassigned"),
    "read in a handler": (
        [ir.Try([CLEAR_TOTAL], Exception, [ir.Split(INDEX, TOTAL)])],
        "`total` may be unassigned",
    ),
    "result of a block": ([ir.Block([], [TOTAL])], "`total` may be unassigned"),
    "result of a callee": ([ir.Call(create_procedure(), [ONE], [TOTAL], ORIGIN)], "unassigned"),
    "exit outside its block": ([ir.Exit(ir.Block([]))], "outside its block"),
    "exit from a quantifier": ([create_exit_from_quantifier()], "leaves a quantifier"),
    "invariant in a body": (
        [ir.Loop([], [ir.Invariant(FALSE, ORIGIN)], ORIGIN)],
        "outside `Loop.invariants`",
    ),
    "candidate in a body": ([ir.Candidate("nothing", [])], "outside `Loop.invariants`"),
    "write in a quantifier": ([ir.ForAll(FLAG, INDEX, ZERO, COUNT, [WRITE], TRUE)], "did not allocate"),
    "write in a table": ([ir.Tabulate([TABLE], INDEX, COUNT, [WRITE], [ONE])], "did not allocate"),
    "assignment in a loop head": ([CLEAR_TOTAL, ir.Loop([CLEAR_TOTAL], [], ORIGIN)], "outer variable"),
}


@pytest.mark.parametrize(("body", "message"), ILL_FORMED.values(), ids=ILL_FORMED)
def test_ill_formed_procedure_is_rejected(body, message):
    with pytest.raises(IllFormedError, match=message):
        check_procedure(create_procedure(*body))


def test_table_may_write_to_objects_that_it_allocates():
    body = [ir.Allocate(OBJECT), ir.Store(ITEMS, OBJECT, [ZERO], INDEX)]
    row = ir.Load(TOTAL, ITEMS, select(TABLE, ONE), [ZERO])
    assert run_checked(
        create_procedure(ir.Tabulate([TABLE], INDEX, COUNT, body, [OBJECT]), row), 3
    ).results == [1]


def test_printer_shows_structure_and_comparisons():
    lines = format_procedure(create_summation()).replace("index == count", "count == index")
    assert lines == dedent("""\
        procedure subject(count: int) -> (total: int):
            block -> (total):
                index, total := 0, 0
                loop head:
                    invariant total < 0
                loop:
                    if count == index:
                        exit block
                    index, total := index + 1, index + total""")


def test_printer_distinguishes_equal_names_and_includes_callees():
    other_total = create_variable("total", 7, Type(INT))
    callee = create_procedure(ir.Assign([TOTAL], [t.sub(ONE, COUNT)]))
    assert format_procedure(create_procedure(ir.Call(callee, [COUNT], [other_total], ORIGIN))) == dedent("""\
        procedure subject(count: int) -> (total: int):
            total#2 := call subject#2(count)

        procedure subject#2(count: int) -> (total: int):
            total := -count + 1""")
