"""Differential testing: run the kernels in CPython, with a mutation applied, against expected results."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from types import CodeType
from typing import Any, NamedTuple

from icontract import ViolationError

from provenn.compiler.contract_stripping import strip_contracts
from provenn_proofs.mutants.results import DifferentialResult
from provenn_spec.annotations import AnnotationError, enforce_annotations

type Kernel = Callable[..., Any]
type KernelLoader = Callable[[Kernel], Kernel]  # returns the current code of a kernel, without contracts

MAX_JUMPS = 500_000  # for each case; a mutant that exceeds it is taken not to terminate
_MONITORING_TOOL_ID = 4  # `sys.monitoring` reserves no meaning for it


class Case(NamedTuple):
    """Calls of kernels whose arguments satisfy the preconditions."""

    description: str
    run: Callable[[KernelLoader], object]
    expected: object
    is_specified: bool  # a registered theorem states `expected`, so any other result refutes that theorem


class Comparison(NamedTuple):
    result: DifferentialResult
    counterexample: str = ""  # to a registered theorem, or to a contract or annotation in its proof


class _JumpLimitError(Exception):
    pass


class _Monitor:
    """Records whether `line` of `mutated_code` runs, and counts the jumps of loops."""

    def __init__(self, mutated_code: CodeType, line: int) -> None:
        self._mutated_code, self._line = mutated_code, line
        self.is_reached, self.jump_count = False, 0

    def _record_line(self, code: CodeType, line: int) -> None:
        self.is_reached |= line == self._line

    def _count_jump(self, code: CodeType, source_offset: int, target_offset: int) -> None:
        self.jump_count += 1
        if self.jump_count > MAX_JUMPS:
            raise _JumpLimitError

    @contextmanager
    def attach(self, kernel_codes: Iterable[CodeType]) -> Iterator[None]:
        monitoring, events = sys.monitoring, sys.monitoring.events
        code_events = dict.fromkeys(kernel_codes, events.JUMP) | {
            self._mutated_code: events.JUMP | events.LINE
        }
        monitoring.use_tool_id(_MONITORING_TOOL_ID, "provenn")
        try:
            monitoring.register_callback(_MONITORING_TOOL_ID, events.LINE, self._record_line)
            monitoring.register_callback(_MONITORING_TOOL_ID, events.JUMP, self._count_jump)
            for code, event_set in code_events.items():
                monitoring.set_local_events(_MONITORING_TOOL_ID, code, event_set)
            yield
        finally:
            for code in code_events:
                monitoring.set_local_events(_MONITORING_TOOL_ID, code, events.NO_EVENTS)
            monitoring.free_tool_id(_MONITORING_TOOL_ID)


def _find_violation(case: Case) -> str:
    """Run `case` with contracts and annotations, and describe the first that fails, if any."""
    try:
        with enforce_annotations(True):
            case.run(lambda kernel: kernel)
    except ViolationError:
        return f"a failed contract for {case.description}"
    except AnnotationError:
        return f"a failed annotation for {case.description}"
    except Exception:  # as in `_run_case`
        return ""
    return ""


def _run_case(case: Case, load_kernel: KernelLoader) -> str | None:
    """Return None if `case` gives its expected result, and otherwise a counterexample or an empty string."""
    try:
        if case.run(load_kernel) == case.expected:
            return None
    except IndexError:
        return f"an index out of range for {case.description}"
    except _JumpLimitError:
        return f"no result after {MAX_JUMPS:,} jumps for {case.description}"
    except Exception:  # compiled code may not raise where CPython does
        return ""
    return f"a wrong result for {case.description}" if case.is_specified else _find_violation(case)


def compare_results(
    cases: Iterable[Case], kernel_codes: Iterable[CodeType], mutated_code: CodeType, line: int
) -> Comparison:
    """Run `cases` until one differs. Equal results count only if `line` of `mutated_code` ran.

    `kernel_codes` are the functions whose loops the mutation could keep from terminating.
    """
    monitor, load_kernel = _Monitor(mutated_code, line), cache(strip_contracts)
    with enforce_annotations(False), monitor.attach(kernel_codes):
        for case in cases:
            monitor.jump_count = 0
            if (counterexample := _run_case(case, load_kernel)) is not None:
                return Comparison(DifferentialResult.DIFFERENT, counterexample)
    return Comparison(DifferentialResult.SAME if monitor.is_reached else DifferentialResult.NOT_REACHED)
