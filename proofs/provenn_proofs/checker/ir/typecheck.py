"""The static rules of the IR: sorts, arities, definite assignment, and where each statement may stand."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.ir.effects import compute_modifies_set
from provenn_proofs.checker.ir.expressions import POWER, Type
from provenn_proofs.checker.ir.printer import format_statement, format_type
from provenn_proofs.checker.logic.terms import BOOL, FALSE, FLOAT, INT, REAL, Sort, Term

type Assigned = frozenset[Term] | None  # the variables that have a value; None in unreachable code

_BOOL, _INT, _INDICES = Type(BOOL), Type(INT), Type(INT, arity=1)
_SIGNATURES: dict[str, tuple[Sort, ...]] = {  # the sorts of the operands, and then of the result
    "not": (BOOL, BOOL),
    "/": (REAL, REAL, REAL),
    "to_real": (INT, REAL),
    "to_int": (REAL, INT),
    "fround": (REAL, FLOAT),
    "exact": (FLOAT, REAL),
    **dict.fromkeys(["div", "mod", "power"], (INT, INT, INT)),
    **dict.fromkeys(["fle", "flt", "feq", "identical"], (FLOAT, FLOAT, BOOL)),
    **dict.fromkeys(["isnan", "isfinite"], (FLOAT, BOOL)),
    **dict.fromkeys(["fneg", "fabs", "fsqrt", "fnext"], (FLOAT, FLOAT)),
    **dict.fromkeys(["fadd", "fmul", "fdiv", "fpow"], (FLOAT, FLOAT, FLOAT)),
}


class IllFormedError(Exception):
    """A procedure breaks a rule of the IR, which is an error of its producer."""


def check_procedure(procedure: ir.Procedure) -> None:
    """Raise `IllFormedError` unless `procedure`, and each procedure that it calls, is well formed."""
    checker = _Checker([procedure])
    for other_procedure in checker.procedures:
        assigned = checker.check_body(
            [*other_procedure.prologue, *other_procedure.body],
            frozenset(other_procedure.parameters),
            _Scope(),
        )
        if assigned is not None and not assigned.issuperset(other_procedure.results):
            raise IllFormedError(f"a result of {other_procedure.name} may be unassigned")


def _get_type(term: Term) -> Type:
    """Return the sort and the arity. The range of a value is no static property."""
    return Type(term.sort, term.data.type.arity if term.op == "variable" else 0)


def _get_signature(term: Term) -> Sequence[Type] | None:
    """Return the types that the operands and the result of `term` must have."""
    first = term.args[0]
    number = Type(first.sort if first.sort is REAL else INT)
    match term.op:
        case "select":
            arity = _get_type(first).arity
            return [_get_type(first), *[_INT] * arity, Type(first.sort)] if arity else None
        case "and" | "or":
            return [_BOOL] * (len(term.args) + 1)
        case "ite" | "choose":
            return [_BOOL, *[Type(term.sort)] * 3]
        case "linear" | "*":
            return [number] * (len(term.args) + 1)
        case "=":
            return [Type(first.sort), Type(first.sort), _BOOL]
        case "=0" | "<=0":
            return [number, _BOOL]
        case "apply" if term.data is POWER:
            return [_INT] * 3
    return list(map(Type, _SIGNATURES[term.op])) if term.op in _SIGNATURES else None


def _get_fold_signature(fold: ir.Fold) -> tuple[list[Type], list[Type]]:
    """Return the types that the operands and the targets of `fold` must have."""
    keys, mask = [Type(operand.sort, 1) for operand in fold.operands] or [_INDICES], [Type(BOOL, 1)]
    match fold.operation:
        case ir.Operation.SUM:
            sort = REAL if keys[0].sort is REAL else INT
            return [Type(sort, 1)], [Type(sort)]
        case ir.Operation.FIND:
            return mask, [_INT]
        case ir.Operation.FILTER:
            return mask, [_INT, _INDICES]
        case ir.Operation.ARGMIN | ir.Operation.ARGMAX:
            return keys, [_INT]
        case ir.Operation.SORT:
            return keys, [_INDICES]
        case ir.Operation.SAME_MULTISET:
            return keys[: len(keys) // 2] * 2, [_BOOL]


def _intersect_assigned(branches: Sequence[Assigned]) -> Assigned:
    reachable = [assigned for assigned in branches if assigned is not None]
    return frozenset.intersection(*reachable) if reachable else None


@dataclass(frozen=True)
class _Scope:
    exits: dict[ir.Block, list[Assigned]] = field(default_factory=dict)  # of the blocks that may be exited
    is_loop_head: bool = False


@dataclass
class _Checker:
    procedures: list[ir.Procedure]
    checked_terms: set[Term] = field(default_factory=set)

    def check_body(self, body: Sequence[ir.Statement], assigned: Assigned, scope: _Scope) -> Assigned:
        """Return the variables that have a value after `body`."""
        for statement in body:
            try:
                assigned = self._check_statement(statement, assigned, scope)
            except IllFormedError as error:
                error.add_note(f"in `{format_statement(statement)}`")
                raise
        return assigned

    def _check_term(self, term: Term) -> None:
        if term.op not in ("variable", "constant") and term not in self.checked_terms:
            self.checked_terms.add(term)
            if not term.args or (signature := _get_signature(term)) is None:
                raise IllFormedError(f"`{term.op}` is not an operator of the IR on these operands")
            self._check_operands([*term.args, term], signature, None)

    def _check_operands(self, terms: Sequence[Term], types: Sequence[Type], assigned: Assigned) -> None:
        actual, expected = (
            list(map(_get_type, terms)),
            [Type(item_type.sort, item_type.arity) for item_type in types],
        )
        if actual != expected:
            texts = [", ".join(map(format_type, item_type)) for item_type in (expected, actual)]
            raise IllFormedError(f"expected the types ({texts[0]}), but got ({texts[1]})")
        for term in terms:
            self._check_term(term)
            if assigned is not None and not term.variables <= assigned:
                names = sorted(variable.data.name for variable in term.variables - assigned)
                raise IllFormedError(f"`{names[0]}` may be unassigned")

    def _check_targets(self, targets: Sequence[Term], types: Sequence[Type], assigned: Assigned) -> Assigned:
        if any(target.op != "variable" for target in targets) or len(set(targets)) < len(targets):
            raise IllFormedError("the targets are not distinct variables")
        self._check_operands(targets, types, None)
        return None if assigned is None else assigned.union(targets)

    def _check_pure_body(self, body: Sequence[ir.Statement], assigned: Assigned, scope: _Scope) -> Assigned:
        modifies_set = compute_modifies_set(body)
        if modifies_set.has_heap_writes:
            raise IllFormedError("the body writes to an object that it did not allocate")
        if assigned is not None and not assigned.isdisjoint(modifies_set.variables):
            raise IllFormedError("the body assigns an outer variable")
        return self.check_body(body, assigned, scope)

    def _check_statement(self, statement: ir.Statement, assigned: Assigned, scope: _Scope) -> Assigned:
        if isinstance(statement, ir.Invariant | ir.Candidate) and not scope.is_loop_head:
            raise IllFormedError("the statement is outside `Loop.invariants`")
        match statement:
            case ir.If(condition, if_true, if_false):
                self._check_operands([condition], [_BOOL], assigned)
                return _intersect_assigned(
                    [self.check_body(body, assigned, scope) for body in (if_true, if_false)]
                )
            case ir.Try(body, _, handler):
                return _intersect_assigned(
                    [self.check_body(assigned_set, assigned, scope) for assigned_set in (body, handler)]
                )
            case ir.Block(body, results):
                exits: list[Assigned] = []
                end = self.check_body(body, assigned, replace(scope, exits={**scope.exits, statement: exits}))
                after = _intersect_assigned([end, *exits])
                self._check_operands(results, list(map(_get_type, results)), after)
                return None if after is None or assigned is None else assigned.union(results)
            case ir.Exit(block):
                if block not in scope.exits:
                    raise IllFormedError(
                        "the exit is outside its block, or leaves a quantifier or a loop head"
                    )
                scope.exits[block].append(assigned)
                return None
            case ir.Loop(invariants, body):
                self._check_pure_body(invariants, assigned, _Scope(is_loop_head=True))
                self.check_body(body, assigned, replace(scope, is_loop_head=False))
                return None
            case ir.Candidate(_, body):
                self.check_body(body, assigned, _Scope(is_loop_head=True))
            case ir.Assume(condition) | ir.RaiseUnless(condition) | ir.Invariant(condition):
                self._check_operands([condition], [_BOOL], assigned)
                return None if condition is FALSE else assigned
            case ir.Assert(condition, _, preference):
                self._check_operands([condition, preference], [_BOOL, _BOOL], assigned)
                return None if condition is FALSE else assigned
            case ir.Decreases(conditions):
                self._check_operands(list(conditions.values()), [_BOOL] * len(conditions), assigned)
            case ir.Store(_, _, _, value):
                self._check_operands([value], [self._check_location(statement, assigned)], assigned)
            case ir.HavocField():
                pass
            case _:
                return self._check_targets(
                    ir.get_targets(statement), self._check_sources(statement, assigned), assigned
                )
        return assigned

    def _check_location(self, access: ir.Load | ir.Store, assigned: Assigned) -> Type:
        """Return the type of the value that `access` transfers."""
        index_count = access.field.type.arity if access.indices else 0
        self._check_operands([access.reference, *access.indices], [_INT] * (1 + index_count), assigned)
        return Type(access.field.type.sort, access.field.type.arity - index_count)

    def _check_sources(self, statement: ir.Statement, assigned: Assigned) -> Sequence[Type]:
        """Check what `statement` reads, and return the types that its targets must have."""
        match statement:
            case ir.Assign(_, values):
                self._check_operands(values, types := list(map(_get_type, values)), assigned)
                return types
            case ir.DefineMap(_, indices, value):
                self._check_operands(
                    [value], [Type(value.sort)], self._check_targets(indices, [_INT] * len(indices), assigned)
                )
                return [Type(value.sort, len(indices))]
            case ir.Havoc(targets):
                return list(map(_get_type, targets))
            case ir.Split(_, value):
                self._check_operands([value], [_INT], assigned)
                return [_INT]
            case ir.Allocate():
                return [_INT]
            case ir.Load():
                return [self._check_location(statement, assigned)]
            case ir.ForAll(_, index, start, stop, body, condition):
                self._check_operands([start, stop], [_INT, _INT], assigned)
                inner = self._check_pure_body(body, self._check_targets([index], [_INT], assigned), _Scope())
                self._check_operands([condition], [_BOOL], inner)
                return [_BOOL]
            case ir.Tabulate(_, index, length, body, values):
                self._check_operands([length], [_INT], assigned)
                inner = self._check_pure_body(body, self._check_targets([index], [_INT], assigned), _Scope())
                self._check_operands(values, types := list(map(_get_type, values)), inner)
                return [Type(item_type.sort, item_type.arity + 1) for item_type in types]
            case ir.Fold(_, _, length, operands):
                operand_types, target_types = _get_fold_signature(statement)
                self._check_operands([length, *operands], [_INT, *operand_types], assigned)
                return target_types
            case ir.Call(procedure, arguments):
                self.procedures += [] if procedure in self.procedures else [procedure]
                self._check_operands(arguments, list(map(_get_type, procedure.parameters)), assigned)
                return list(map(_get_type, procedure.results))
        raise IllFormedError(f"a {type(statement).__name__} is not an IR statement")
