"""IR statements. `interpreter.py` defines what they mean, and `vcgen` derives verification conditions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto

from provenn_proofs.checker.ir.expressions import Field
from provenn_proofs.checker.logic.terms import TRUE, Term


class ObligationKind(StrEnum):
    EXCEPTION = "exception"
    PRECONDITION = "precondition"
    POSTCONDITION = "postcondition"
    ASSERTION = "assertion"
    CLAIM = "claim"
    INVARIANT = "invariant"
    INVARIANT_ON_ENTRY = "invariant on entry"
    INVARIANT_PRESERVED = "invariant preserved"
    TERMINATION = "termination"
    OVERFLOW = "overflow"
    FRAME = "frame condition"
    ALIASING = "aliasing"
    INITIALIZATION = "initialization"
    DOMAIN = "domain"  # the operands lie where the checker's model of an operation is exact


@dataclass(frozen=True, eq=False)
class Origin:
    """What an obligation means in the user's program."""

    kind: ObligationKind
    site: str  # file:line
    expression: str  # the user's source text
    description: str  # the statement to show, such as "the index is in range"
    variables: Mapping[str, Term] = field(default_factory=dict)  # the user's scalars in `expression`


class AssumptionSource(Enum):
    """The only reasons for an `Assume`. The generator adds branch conditions, assertions and invariants."""

    PRECONDITION = auto()  # of the procedure under verification
    POSTCONDITION = auto()  # of a callee that is verified as well
    ENTRY_STATE = auto()  # a consequence of the parameters' types, or the contents of a global list


@dataclass(eq=False, slots=True)
class Assign:
    """Parallel assignment. The value for a map variable is a map variable."""

    targets: Sequence[Term]
    values: Sequence[Term]


@dataclass(eq=False, slots=True)
class DefineMap:
    """`target = lambda *indices: value`, with the current values of the other variables."""

    target: Term
    indices: Sequence[Term]
    value: Term


@dataclass(eq=False, slots=True)
class Havoc:
    """Give each target an arbitrary value of its type."""

    targets: Sequence[Term]


@dataclass(eq=False, slots=True)
class Split:
    """`target = value`, for an integer. Bounded checking considers each of its values separately."""

    target: Term
    value: Term


@dataclass(eq=False, slots=True)
class Allocate:
    """Assign a new reference. Its fields are arbitrary until they are stored."""

    target: Term


@dataclass(eq=False, slots=True)
class Load:
    """`target = field[reference][indices]`. Without indices, `target` receives the whole map."""

    target: Term
    field: Field
    reference: Term
    indices: Sequence[Term] = ()


@dataclass(eq=False, slots=True)
class Store:
    """`field[reference][indices] = value`. Without indices, `value` replaces the whole map."""

    field: Field
    reference: Term
    indices: Sequence[Term]
    value: Term


@dataclass(eq=False, slots=True)
class HavocField:
    """Make `field` arbitrary for every reference."""

    field: Field


@dataclass(eq=False, slots=True)
class Assume:
    condition: Term
    source: AssumptionSource


@dataclass(eq=False, slots=True)
class Assert:
    """An obligation. Unlike an exception, its failure cannot be caught."""

    condition: Term
    origin: Origin
    preference: Term = TRUE  # a counterexample is more likely to replay where this holds


@dataclass(eq=False, slots=True)
class RaiseUnless:
    """Raise `exception` unless `condition` holds. Outside every `Try` this is an obligation."""

    condition: Term
    exception: type[BaseException]
    origin: Origin


@dataclass(eq=False, slots=True)
class Try:
    """Run `handler` if `body` raises a subclass of `exception`."""

    body: list[Statement]
    exception: type[BaseException]
    handler: list[Statement]


@dataclass(eq=False, slots=True)
class If:
    condition: Term
    if_true: list[Statement]
    if_false: list[Statement]
    is_expression: bool = False  # a hint that the branches should be merged


@dataclass(eq=False, slots=True)
class Block:
    """The target of `Exit`. Of the variables first assigned in `body`, only `results` outlive it."""

    body: list[Statement]
    results: Sequence[Term] = ()
    is_expression: bool = False  # a hint that the exits should be merged


@dataclass(eq=False, slots=True)
class Exit:
    """Continue after the enclosing `block`."""

    block: Block


@dataclass(eq=False, slots=True)
class Loop:
    """Repeat `body` until it exits an enclosing block.

    `invariants` runs at the loop head in a proof only, and has no effect on the state.
    """

    invariants: list[Statement]
    body: list[Statement]
    origin: Origin
    max_iterations: Term | None = None  # a hint, evaluated on entry


@dataclass(eq=False, slots=True)
class Invariant:
    """In `Loop.invariants`: an obligation on entry and after the body, and an assumption in between."""

    condition: Term
    origin: Origin


@dataclass(eq=False, slots=True)
class Candidate:
    """In `Loop.invariants`: invariants that count only if inference selects them."""

    description: str
    body: list[Statement]
    is_quantified: bool = False


@dataclass(eq=False, slots=True)
class Decreases:
    """An obligation that one ranking function decreases, at a back edge or a recursive call.

    `conditions` has the condition for each proposed ranking function. All statements with the same `origin`
    must use the same one.
    """

    conditions: Mapping[str, Term]
    origin: Origin


@dataclass(eq=False, slots=True)
class ForAll:
    """`target` = whether `body` makes `condition` true for each `index` in range(start, stop).

    Execution stops at the first false condition. `body` writes only to objects that it allocates.
    """

    target: Term
    index: Term
    start: Term
    stop: Term
    body: list[Statement]
    condition: Term


@dataclass(eq=False, slots=True)
class Tabulate:
    """Run `body` for each `index` in range(length), and set `targets[k][index] = values[k]`.

    `body` writes only to objects that it allocates.
    """

    targets: Sequence[Term]
    index: Term
    length: Term
    body: list[Statement]
    values: Sequence[Term]


class Operation(StrEnum):
    """Operations on the first `length` entries of maps. Keys compare lexicographically."""

    SUM = "sum"  # (values) -> their exact sum
    FIND = "find"  # (mask) -> the first true index, or `length`
    FILTER = "filter"  # (mask) -> the number of true indices, and a map that lists them
    ARGMIN = "argmin"  # (keys...) -> the index that Python's `min` picks, if length > 0
    ARGMAX = "argmax"
    SORT = "sort"  # (keys...) -> a map that lists the indices in ascending order of keys, given no NaN
    SAME_MULTISET = "same_multiset"  # (keys..., other keys...) -> whether each key occurs equally often


@dataclass(eq=False, slots=True)
class Fold:
    operation: Operation
    targets: Sequence[Term]
    length: Term
    operands: Sequence[Term]  # map variables of arity 1


@dataclass(eq=False, slots=True)
class Call:
    """Run a recursive procedure. The front end inlines other callees, or replaces them by their contracts."""

    procedure: Procedure
    arguments: Sequence[Term]
    targets: Sequence[Term]
    origin: Origin
    is_checked: bool = True  # if not, a call that would fail or diverge returns arbitrary values


@dataclass(eq=False, slots=True)
class Procedure:
    name: str
    parameters: Sequence[Term] = ()
    results: Sequence[Term] = ()
    prologue: list[Statement] = field(default_factory=list)  # the entry state and the precondition
    body: list[Statement] = field(default_factory=list)
    ranking_functions: Sequence[Term] = ()  # of a recursive procedure: candidates over `parameters`


type Statement = (
    Assign
    | DefineMap
    | Havoc
    | Split
    | Allocate
    | Load
    | Store
    | HavocField
    | Assume
    | Assert
    | RaiseUnless
    | Try
    | If
    | Block
    | Exit
    | Loop
    | Invariant
    | Candidate
    | Decreases
    | ForAll
    | Tabulate
    | Fold
    | Call
)


def get_bodies(statement: Statement) -> tuple[list[Statement], ...]:
    """Return the statement lists that are nested directly in `statement`."""
    match statement:
        case If():
            return statement.if_true, statement.if_false
        case Block() | ForAll() | Tabulate() | Candidate():
            return (statement.body,)
        case Try():
            return statement.body, statement.handler
        case Loop():
            return statement.invariants, statement.body
    return ()


def get_targets(statement: Statement) -> Sequence[Term]:
    """Return the variables that `statement` itself assigns."""
    match statement:
        case Assign() | Havoc() | Tabulate() | Fold() | Call():
            return statement.targets
        case Load() | DefineMap() | Split() | Allocate() | ForAll():
            return (statement.target,)
    return ()


def walk_statements(body: Sequence[Statement]) -> Iterator[Statement]:
    """Yield every statement of `body`, at any depth, in program order."""
    pending = list(reversed(body))
    while pending:
        yield (statement := pending.pop())
        for nested in reversed(get_bodies(statement)):
            pending += reversed(nested)
