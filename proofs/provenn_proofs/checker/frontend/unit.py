"""What is lowered together: one function under verification, with all that it inlines."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from enum import Flag, auto
from types import FunctionType
from typing import TYPE_CHECKING, NoReturn

from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.frontend import types as ty
from provenn_proofs.checker.frontend.context import Restart
from provenn_proofs.checker.frontend.values import ArrayView, ListReference, Value
from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.logic.terms import Term
from provenn_proofs.checker.source import Contracts

if TYPE_CHECKING:
    from provenn_proofs.checker.frontend.effects import FrameCondition
    from provenn_proofs.checker.inference.proposals import Proposals

MAX_TYPE_SIZE = 400


@dataclass(frozen=True)
class Target:
    """A function with its contracts, and the semantics under which it runs."""

    function: FunctionType
    contracts: Contracts
    is_compiled: bool
    is_speculative: bool = False  # the proof must cover a call that never runs; see `memory`


class MemoryUse(Flag):
    """The operations through which a proof can rely on the limit on lengths."""

    NONE = 0
    BUILDS_SEQUENCE = auto()  # that may be longer than every input
    PASSES_SEQUENCE = auto()  # to a callee whose proof assumes the limit
    ALLOCATES = auto()  # an array or an object per element, or calls a function that relies on the limit
    RECURSES = auto()

    @property
    def may_pass_long_sequence(self) -> bool:
        return MemoryUse.BUILDS_SEQUENCE in self and MemoryUse.PASSES_SEQUENCE in self

    @property
    def relies_on_limit(self) -> bool:
        return MemoryUse.ALLOCATES in self or self.may_pass_long_sequence


@dataclass(frozen=True)
class Summary:
    """What a caller needs besides the contracts. It is derived from the code, never from a result hint."""

    result_type: ty.Type = ty.NEVER
    writes: frozenset[tuple[str, bool]] = frozenset()  # a parameter's path, and whether its length changes
    global_lists: tuple[int, ...] = ()  # keys of `Unit.global_lists`
    stores_references: bool = False
    uses_array_attributes: bool = False  # such as `shape`, which a list does not have


@dataclass
class Inferred:
    """The results of type inference, which persist across restarts."""

    heap_sites: set[Hashable] = field(default_factory=set)  # allocation sites whose lists are written
    types: dict[Hashable, ty.Type] = field(default_factory=dict)  # of loop variables, list elements, results
    recursive_functions: set[Hashable] = field(default_factory=set)
    summary: Summary = Summary()  # of the target, for its recursive calls
    global_contents: dict[int, list[object]] = field(default_factory=dict)  # of the global lists, by id()
    is_speculative: bool = False  # the whole function may be part of a call that never runs
    checks_lengths: bool = False  # of the arguments of speculative calls


@dataclass
class Unit:
    target: Target
    inferred: Inferred
    # Returns a callee's lowering if its contract may replace it. None requests that every callee be inlined.
    get_callee: Callable[[Target], Unit | None] | None
    reads_annotations: bool
    procedure: ir.Procedure
    proposals: Proposals | None = None  # in the second stage of inference
    variable_count: int = 0
    arguments: dict[str, Value] = field(default_factory=dict)
    snapshots: Value | None = None
    ranks: dict[str, list[Term]] = field(default_factory=dict)  # ranking functions of the target, on entry
    recursion_origin: ir.Origin | None = None
    summary: Summary = Summary()
    callees: dict[Target, None] = field(default_factory=dict)
    assumptions: dict[str, None] = field(default_factory=dict)
    global_lists: dict[int, tuple[list[object], ListReference]] = field(default_factory=dict)  # by id()
    frame_conditions: list[FrameCondition] = field(default_factory=list)
    established: set[Hashable] = field(default_factory=set)  # calls in the precondition that stay true
    recursive_procedures: dict[Hashable, ir.Procedure] = field(default_factory=dict)
    overlaps: dict[frozenset[str], Term] = field(default_factory=dict)  # between kernel array parameters
    has_arrays: bool = False
    is_recursive: bool = False
    memory_use: MemoryUse = MemoryUse.NONE
    speculative_memory_use: MemoryUse = MemoryUse.NONE
    tests_nan_identity: bool = False  # a result so far may depend on whether two NaNs are one object
    constant_sites: ty.Sites = frozenset()  # the arrays that the frame condition keeps unchanged
    written_arrays: list[ArrayView] = field(default_factory=list)
    read_element_types: set[ty.Type] = field(default_factory=set)
    deferred: list[Callable[[], None]] = field(default_factory=list)  # run when the lowering is complete

    def get_inferred_type(self, key: Hashable, minimum: ty.Type) -> ty.Type:
        return ty.join_types(self.inferred.types.get(key, ty.NEVER), minimum)

    def widen_type(self, key: Hashable, value_type: ty.Type) -> None:
        """Record `value_type` for `key`. The caller restarts."""
        self.inferred.types[key] = joined_value = self.get_inferred_type(key, value_type)
        if len(list(ty.walk_type(joined_value))) > MAX_TYPE_SIZE:
            raise Unsupported("a value whose type grows without limit")

    def move_to_heap(self, sites: ty.Sites) -> NoReturn:
        """Restart with the lists of `sites` on the heap."""
        if not sites or ty.FROZEN_SITE in sites or sites <= self.inferred.heap_sites:
            raise Unsupported("a write to, or the identity of, a list that is a copy or has unknown aliases")
        self.inferred.heap_sites |= sites
        self.inferred.types.clear()  # they hold the old representation
        self.inferred.summary = Summary()
        raise Restart
