"""The state of one lowering, and the emission of IR statements."""

import ast
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import lru_cache, partial
from types import CodeType
from typing import TYPE_CHECKING, NoReturn

from provenn_proofs.checker import source
from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.frontend import values
from provenn_proofs.checker.frontend.values import Scalar, Scope, Value
from provenn_proofs.checker.ir import expressions as ir_expressions
from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.ir.effects import compute_modifies_set
from provenn_proofs.checker.ir.expressions import Field, Type
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import FALSE, INT, TRUE, Term

if TYPE_CHECKING:
    from provenn_proofs.checker.frontend.numba_types import KernelTypes
    from provenn_proofs.checker.frontend.unit import Unit

MAX_QUOTE_LENGTH = 120


class Diverged(Exception):
    """The statements emitted so far never complete normally: they end in an `Exit` or an exception."""


class DomainError(Exception):
    """Raised in the IR of a call that is not checked, where the model of an operation is not exact."""


class Restart(Exception):
    """Type inference has changed a type that earlier statements depend on."""


class Checking(Enum):
    """What becomes of an operation that may fail."""

    ASSERTED = auto()  # an obligation
    ASSUMED = auto()  # in a precondition: an input on which it raises is not admitted
    GUARDED = auto()  # in the precondition of a call that is not checked: it raises
    TOTAL = auto()  # the formula is known to be defined, or never runs: the result is unspecified


@dataclass(frozen=True)
class Mode:
    checking: Checking = Checking.ASSERTED
    is_code: bool = True  # as opposed to a contract or an annotation
    is_compiled: bool = False  # by Numba
    is_annotation: bool = False  # ghost variables are readable, and a NaN never equals itself in a list
    is_domain_checked: bool = True  # whether to assert that operands lie where an operation's model is exact
    numba_types: KernelTypes | None = None
    is_speculative: bool = False  # it may never run, so its objects need not fit in memory
    # The sites of the lists that this contract or annotation has built, and Kind.TUPLE after any tuple.
    built_sites: set[Hashable] = field(default_factory=set, compare=False)

    def with_domain_checks(self) -> Mode:
        return replace(self, is_domain_checked=True)


@lru_cache(maxsize=8192)
def format_source(node: ast.AST) -> str:
    text = " ".join(ast.unparse(node.body if isinstance(node, ast.Lambda) else node).split())
    return text if len(text) <= MAX_QUOTE_LENGTH else f"{text[: MAX_QUOTE_LENGTH - 3]}..."


@lru_cache(maxsize=8192)
def list_names(node: ast.AST) -> tuple[str, ...]:
    return tuple(dict.fromkeys(part.id for part in ast.walk(node) if isinstance(part, ast.Name)))


@dataclass
class Context:
    unit: Unit
    mode: Mode
    scope: Scope
    node: ast.AST  # the expression or statement being lowered
    site: str
    statements: list[ir.Statement] = field(default_factory=list)
    call_stack: tuple[Hashable, ...] = ()

    @property
    def key(self) -> Hashable:
        """Identifies `node` in this calling context, across restarts."""
        return self.call_stack, self.node

    @contextmanager
    def override(self, **attributes: object) -> Iterator[None]:
        previous = {name: getattr(self, name) for name in attributes}
        vars(self).update(attributes)
        try:
            yield
        finally:
            vars(self).update(previous)

    def derive_mode(self, checking: Checking | None = None, *, is_annotation: bool = False) -> Mode:
        """Return the mode for a contract or an annotation, which Python evaluates and Numba never does."""
        checking = checking or self.mode.checking
        is_domain_checked = self.mode.is_domain_checked and checking is not Checking.TOTAL
        is_speculative = self.mode.is_speculative or is_annotation
        built_sites = set() if self.mode.is_code else self.mode.built_sites  # a nested formula shares them
        return Mode(
            checking, False, False, is_annotation, is_domain_checked, None, is_speculative, built_sites
        )

    def locate(self, node: ast.stmt | ast.expr) -> None:
        self.node = node
        if self.mode.is_code:  # in a contract, messages keep the line of its clause
            self.site = format_site(self.scope.function.__code__, node.lineno)

    def locate_error(self, error: Unsupported, node: ast.stmt | ast.expr) -> Unsupported:
        """Return `error` with the site of `node`, unless it has a site already."""
        site = format_site(self.scope.function.__code__, node.lineno) if self.mode.is_code else self.site
        return error if error.site else Unsupported(error.construct, site)

    def forbid_writes(self, body: list[ir.Statement], construct: str) -> None:
        """Raise `Unsupported` if `body` writes to an object that existed before it.

        A recursive procedure that `body` calls may be incomplete, so the test is repeated at the end.
        """
        site = self.site

        def validate_no_write() -> None:
            if compute_modifies_set(body).has_heap_writes:
                raise Unsupported(construct, site)

        if self.unit.summary.writes or self.unit.inferred.heap_sites or self.unit.has_arrays:
            validate_no_write()
        if self.unit.recursive_procedures:
            self.unit.deferred.append(validate_no_write)

    def emit(self, statement: ir.Statement) -> None:
        self.statements.append(statement)

    def declare(self, name: str, variable_type: Type) -> Term:
        self.unit.variable_count += 1
        return ir_expressions.create_variable(name, self.unit.variable_count, variable_type)

    def declare_value(self, name: str, value_type: ty.Type) -> tuple[list[Term], Value]:
        variables = [self.declare(name, part) for part in ty.get_layout(value_type)]
        return variables, read_variables(value_type, variables)

    def materialize(self, reader: values.Reader, variable_type: Type) -> Term:
        """Return an expression for a scalar component, or a map variable for any other."""
        indices = [self.declare("index", Type(INT)) for _ in range(variable_type.arity)]
        value = reader(*indices)
        if not indices:
            return value
        if value.op == "select" and list(value.args[1:]) == indices:
            return value.args[0]
        if variable_type.bits:
            value = _limit_entries(value, indices, variable_type.bits)
        target = self.declare("map", variable_type)
        self.emit(ir.DefineMap(target, indices, value))
        return target

    def materialize_value(self, value: Value, value_type: ty.Type) -> list[Term]:
        return list(
            map(
                self.materialize,
                values.flatten_value(value, value_type),
                ty.get_layout(value_type),
                strict=True,
            )
        )

    def bind(self, value: Value, name: str = "value") -> Value:
        """Return `value` with a large expression assigned to a variable, so that it is evaluated once."""
        if isinstance(value, Scalar) and any(argument.args for argument in value.term.args):
            target = self.declare(name, Type(value.sort, bits=value.type.bits))
            self.emit(ir.Assign([target], [value.term]))
            return Scalar(target, value.type)
        if isinstance(value, values.ListReference) and any(
            argument.args for argument in value.reference.args
        ):
            self.emit(ir.Assign([target := self.declare(name, ir_expressions.REFERENCE)], [value.reference]))
            return replace(value, reference=target)
        if isinstance(value, values.Tuple):
            items = tuple(self.bind(item, name) for item in value.items)
            return value if items == value.items else values.Tuple(items, value.record)
        return value

    def load(self, heap_field: Field, reference: Term, *indices: Term) -> Term:
        target = self.declare("loaded", heap_field.type._replace(arity=0) if indices else heap_field.type)
        self.emit(ir.Load(target, heap_field, reference, indices))
        return target

    def havoc(self, name: str, variable_type: Type) -> Term:
        self.emit(ir.Havoc([target := self.declare(name, variable_type)]))
        return target

    def split(self, value: Term) -> Term:
        if value.is_constant:
            return value
        self.emit(ir.Split(target := self.declare("case", Type(INT)), value))
        return target

    def create_origin(self, kind: ir.ObligationKind, description: str) -> ir.Origin:
        node = self.node.test if isinstance(self.node, ast.While) else getattr(self.node, "iter", self.node)
        variables = {}
        for name in list_names(node):
            scope: Scope | None = self.scope
            while scope is not None and name not in scope.variables:
                scope = scope.parent
            if scope is not None and isinstance(value := scope.variables[name], Scalar):
                variables[name] = value.term
            elif scope is not None and isinstance(value, values.Sequence | values.ArrayView):
                variables[f"len({name})"] = (
                    value.length if isinstance(value, values.Sequence) else value.shape[0]
                )
        return ir.Origin(kind, self.site, format_source(node), description, variables)

    def raise_unless(self, condition: Term, exception: type[BaseException], description: str) -> None:
        """Emit the check of an operation that has no result if `condition` is false."""
        if condition is not TRUE:
            origin = self.create_origin(ir.ObligationKind.EXCEPTION, description)
            self.emit(ir.RaiseUnless(condition, exception, origin))
        if condition is FALSE:
            raise Diverged

    def raise_exception(self, exception: type[BaseException], description: str) -> NoReturn:
        self.raise_unless(FALSE, exception, description)
        raise AssertionError("unreachable")

    def check(self, condition: Term, exception: type[BaseException], description: str) -> None:
        """Like `raise_unless`, for an operation whose model gives a well-typed result in any case."""
        if self.mode.checking is not Checking.TOTAL:
            self.raise_unless(condition, exception, description)

    def require(
        self, condition: Term, description: str, kind: ir.ObligationKind = ir.ObligationKind.DOMAIN
    ) -> None:
        """Emit the condition under which the model of an operation is exact. It is never assumed unproved."""
        if condition is TRUE or not self.mode.is_domain_checked:
            return
        if self.mode.checking is Checking.GUARDED:
            self.raise_unless(condition, DomainError, description)
        else:
            self.emit(ir.Assert(condition, self.create_origin(kind, description)))

    def lower_block(self, lower: Callable[[], object]) -> list[ir.Statement]:
        """Return the statements that `lower` emits, whether or not they complete normally."""
        with self.override(statements=[]):
            with suppress(Diverged):
                lower()
            return self.statements

    def branch(self, condition: Term, if_true: Callable[[], Value], if_false: Callable[[], Value]) -> Value:
        """Lower a conditional, and join the values and the variables of its branches."""
        if condition.is_constant:
            return if_true() if condition.data else if_false()
        statement = ir.If(condition, [], [], not isinstance(self.node, ast.If) or not self.mode.is_code)
        join, variables, node = Join(self), self.scope.variables, self.node
        for body, lower in ((statement.if_true, if_true), (statement.if_false, if_false)):
            self.scope.variables = dict(variables)
            with self.override(statements=body, node=node), suppress(Diverged):
                join.add_edge(lower())
        is_pure = not statement.if_true and not statement.if_false and len(join.edges) == 2
        if is_pure and all(edge.variables == variables for edge in join.edges):
            return values.select_value(condition, join.edges[0].value, join.edges[1].value)
        self.emit(statement)
        return join.finish()

    def dispatch(self, value: Value, lower: Callable[[Value], Value]) -> Value:
        """Lower an operation once for each type that `value` may have."""
        if not isinstance(value, values.Union):
            return lower(value)
        return self._dispatch_cases(values.list_cases(value), lower)

    def _dispatch_cases(self, cases: Sequence[tuple[Term, Value]], lower: Callable[[Value], Value]) -> Value:
        if not cases:
            self.raise_exception(IndexError, "the sequence is not empty")
        (condition, value), *others = cases
        if not others:
            return lower(value)
        return self.branch(condition, partial(lower, value), partial(self._dispatch_cases, others, lower))

    def evaluate_total(self, lower: Callable[[], Value]) -> Value:
        """Lower an expression whose value is arbitrary where it raises."""
        join, statement = Join(self), ir.Try([], BaseException, [])
        with self.override(statements=statement.body):
            try:
                value = lower()
            except Diverged:
                value = values.NO_VALUE
            if not any(
                isinstance(other_statement, ir.RaiseUnless)
                for other_statement in ir.walk_statements(statement.body)
            ):
                statement = None  # type: ignore[assignment]
            else:
                join.add_edge(value)
            body = self.statements
        if statement is None:
            self.statements += body
            return value
        with self.override(statements=statement.handler):
            variables, unknown = self.declare_value("undefined", value.type)
            self.emit(ir.Havoc(variables))
            join.add_edge(unknown)
        self.emit(statement)
        return join.finish()

    def enter_quantifier_mode(self) -> Mode:
        """Inside a quantifier, a precondition is total: `any` may stop before an element that would raise."""
        if self.mode.checking in (Checking.ASSUMED, Checking.GUARDED):
            is_domain_checked = self.mode.is_domain_checked and self.mode.checking is Checking.ASSUMED
            return replace(
                self.mode, checking=Checking.TOTAL, is_domain_checked=is_domain_checked, is_speculative=True
            )
        return self.mode


def _limit_entries(entry: Term, indices: list[Term], bits: int) -> Term:
    """Keep the entries past a map's end within `bits`, as a loop's havoc assumes of every entry."""
    if entry.op == "select" or entry.variables.isdisjoint(indices):
        return entry
    if entry.op == "ite":
        return t.ite(entry.args[0], *(_limit_entries(branch, indices, bits) for branch in entry.args[1:]))
    lower, upper = ir_expressions.get_integer_limits(bits)
    return t.ite(t.between(lower, entry, upper), entry, t.ZERO)


_format_location = lru_cache(maxsize=8192)(source.format_site)


def format_site(code: CodeType, line: int | None = None) -> str:
    """The cache's key is the file name, because code objects from different files can be equal."""
    return _format_location(code.co_filename, line or code.co_firstlineno)


def read_variables(value_type: ty.Type, variables: Sequence[Term]) -> Value:
    return values.unflatten_value(
        value_type, [partial(ir_expressions.select, variable) for variable in variables]
    )


@dataclass
class Edge:
    statements: list[ir.Statement]
    variables: dict[str, Value]
    value: Value


class Join:
    """A point where control flow meets. Values that differ between its edges get phi variables."""

    def __init__(
        self, context: Context, block: ir.Block | None = None, *, joins_variables: bool = True
    ) -> None:
        self.edges: list[Edge] = []
        self._context, self._scope, self._block = context, context.scope, block
        self._joins_variables = joins_variables
        self._entry_variables, self._last_serial = dict(context.scope.variables), context.unit.variable_count
        self._phis: list[Term] = []

    def add_edge(self, value: Value = values.NONE) -> None:
        """Record that control passes here from the end of the current statement list."""
        self.edges.append(Edge(self._context.statements, dict(self._scope.variables), value))

    def jump(self, value: Value = values.NONE) -> NoReturn:
        self.add_edge(value)
        raise Diverged

    def finish(self) -> Value:
        """Complete each edge, set the scope's variables, and return the joined value."""
        if not self.edges:
            raise Diverged
        if len(self.edges) == 1 and self._block is None:
            self._scope.variables = self.edges[0].variables
            return self.edges[0].value
        assignments = [ir.Assign([], []) for _ in self.edges]
        result, variables = self._join_values("result", [edge.value for edge in self.edges], assignments), {}
        names = (
            {name: None for edge in self.edges for name in edge.variables} if self._joins_variables else {}
        )
        for name in names:
            incoming = [edge.variables.get(name, values.UNBOUND) for edge in self.edges]
            is_unchanged = all(value is self._entry_variables.get(name) for value in incoming)
            variables[name] = incoming[0] if is_unchanged else self._join_values(name, incoming, assignments)
        for edge, assignment in zip(self.edges, assignments, strict=True):
            edge.statements += [assignment] if assignment.targets else []
            if self._block is not None and edge.statements is not self._block.body:
                edge.statements.append(ir.Exit(self._block))
        if self._block is not None:
            self._block.results = self._phis
        self._scope.variables = variables
        return result

    def _join_values(self, name: str, incoming: list[Value], assignments: list[ir.Assign]) -> Value:
        value_type = ty.join_types(*(value.type for value in incoming))
        for part in ty.walk_type(value_type):
            if isinstance(part, ty.SingletonType) and isinstance(part.value, values.Deferred | Unreadable):
                return part.value
            if isinstance(part, ty.SingletonType) and not self._is_in_scope(part.value):
                return Unreadable(f"`{name}`, a {part.value} that is used outside the block that creates it")
        columns = []
        for edge, value in zip(self.edges, incoming, strict=True):
            with self._context.override(statements=edge.statements):
                columns.append(self._context.materialize_value(value, value_type))
        components = []
        for position, variable_type in enumerate(ty.get_layout(value_type)):
            terms = [column[position] for column in columns]
            if len(set(terms)) == 1 and all(
                variable.data.serial <= self._last_serial for variable in terms[0].variables
            ):
                components.append(terms[0])
                continue
            components.append(phi := self._context.declare(name, variable_type))
            self._phis.append(phi)
            for assignment, term in zip(assignments, terms, strict=True):
                assignment.targets, assignment.values = [*assignment.targets, phi], [*assignment.values, term]
        return read_variables(value_type, components)

    def _is_in_scope(self, value: object) -> bool:
        """Return whether a singleton holds no IR variable that ends with the block."""
        if isinstance(value, values.Range):
            return all(
                variable.data.serial <= self._last_serial
                for variable in value.start.variables | value.stop.variables
            )
        if isinstance(value, values.Closure):
            is_alive = value.scope is self._scope and self._joins_variables
            is_new_default = any(
                not self._is_in_scope(part.value)
                if isinstance(part, ty.SingletonType)
                else ty.get_layout(part)
                for default in value.defaults.values()
                for part in ty.walk_type(default.type)
            )
            return value in self._entry_variables.values() or (is_alive and not is_new_default)
        return isinstance(value, values.Static | values.Unbound)


@dataclass(frozen=True)
class Unreadable(values.Singleton):
    """A value that cannot be represented. Only a read of it is an error, so it is never part of a union."""

    construct: str

    def raise_error(self) -> NoReturn:
        raise Unsupported(self.construct)
