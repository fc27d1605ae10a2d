"""Run a generated program in the sandbox, and decide whether it fails."""

import inspect
import random
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType
from typing import Any

import icontract

from provenn_proofs.checker.refutation.search.callees import Callee, Clause
from provenn_proofs.checker.refutation.search.exceptions import is_excused
from provenn_proofs.checker.refutation.search.failures import Failure, Violation, describe_failure
from provenn_proofs.checker.refutation.search.namespace import Namespace
from provenn_proofs.checker.refutation.search.sandbox import Interrupted, Sandbox
from provenn_spec.frames import capture_frame, find_aliased_paths

MAX_STEPS = 50_000
_GENERATED_FILE = "<counterexample>"


@dataclass(frozen=True)
class Program:
    """A call of `targets[target_index]`, as source. The `setup` statements build and change its arguments."""

    target_index: int
    arguments: Mapping[str, str]
    setup: tuple[str, ...] = ()
    has_guessed_type: bool = False  # then an exception may only show that the guess was wrong


@dataclass(frozen=True)
class Counterexample:
    source: str
    description: str


@dataclass
class Progress:
    """What a search has done so far. The child process sends it after each call."""

    call_count: int = 0
    interrupted_count: int = 0
    is_complete: bool = False
    has_crashed: bool = False
    blocked_event: str = ""
    failing_programs: list[Program] = field(default_factory=list)  # the shortest is last


@lru_cache(maxsize=4096)
def compile_source(source: str, mode: str) -> CodeType:
    return compile(source, _GENERATED_FILE, mode, dont_inherit=True)


class Executor:
    """Create it only in the sandbox: it replaces functions of icontract."""

    def __init__(
        self, sandbox: Sandbox, namespace: Namespace, targets: list[Callee], max_steps: int = MAX_STEPS
    ) -> None:
        self.sandbox, self.namespace, self.targets, self.max_steps = sandbox, namespace, targets, max_steps
        self.progress = Progress()
        self._violation: Violation | None = None
        checkers: Any = icontract._checkers
        create_error = checkers._create_violation_error

        def record_violation(contract: Any, resolved_kwargs: Mapping[str, object]) -> BaseException:
            self._violation = Violation(create_error(contract, resolved_kwargs), contract, resolved_kwargs)
            return self._violation.error

        checkers._create_violation_error = record_violation
        # The real message evaluates the condition again, which is slow and can raise.
        icontract._represent.generate_message = lambda contract, resolved_kwargs: "a contract is violated"

    def format_program(self, program: Program) -> str:
        source = "; ".join([*program.setup, self.format_call(program, program.arguments)])
        return "; ".join([*self.namespace.list_imports(source), source])

    def format_call(self, program: Program, arguments: Mapping[str, str]) -> str:
        target = self.targets[program.target_index]
        call = target.format_call(self.namespace, arguments)
        is_generator = inspect.isgeneratorfunction(target.plain_function)
        return f"{self.namespace.format_reference(list)}({call})" if is_generator else call

    def _build_arguments(self, program: Program) -> dict[str, object]:
        random.seed(0)
        variables = dict(self.namespace.variables)
        for statement in program.setup:
            exec(compile_source(statement, "exec"), variables)
        return {
            name: eval(compile_source(text, "eval"), variables) for name, text in program.arguments.items()
        }

    def is_admitted(self, program: Program) -> bool:
        """Return whether the arguments can be built, and satisfy the preconditions and their invariants."""
        target = self.targets[program.target_index]
        with suppress(BaseException), self.sandbox.limit_call(self.max_steps):
            values = self._build_arguments(program)
            return (
                target.is_admitted(target.implicit_values | values)
                and not find_aliased_paths(target.plain_function, values)
                and not any(clause.is_violated({"self": value}) for clause, value in _iter_invariants(values))
            )
        return False

    def find_failure(self, program: Program) -> Failure | None:
        """Run `program`. Raise `Interrupted` if its outcome is unknown."""
        target, sandbox = self.targets[program.target_index], self.sandbox
        placeholders = {name: f"__{name}" for name in program.arguments}
        call = compile_source(self.format_call(program, placeholders), "exec")
        sandbox.watched_code, sandbox.has_entered_watched_code = None, False
        try:
            with sandbox.limit_call(self.max_steps):
                values = self._build_arguments(program)
                find_frame_violations = capture_frame(target.plain_function, values)
                variables = self.namespace.variables | {placeholders[name]: values[name] for name in values}
                sandbox.watched_code = target.plain_function.__code__
                exec(call, variables)
                return next(iter(find_frame_violations()), None)
        except Interrupted:
            raise
        except BaseException as error:
            if not sandbox.has_entered_watched_code:  # the arguments were rejected
                return None
            failure = self._violation if self._violation and self._violation.error is error else error
            return failure if self._is_bug(failure, program) else None

    def _is_bug(self, failure: Violation | BaseException, program: Program) -> bool:
        target = self.targets[program.target_index]
        if isinstance(failure, BaseException):
            return not (program.has_guessed_type or is_excused(failure, target, self.format_program(program)))
        if failure.kind == "class invariant":  # for a generated constructor, it serves as the precondition
            return not target.is_generated
        has_own_error = failure.contract.error is not None  # which the target may document
        return failure.kind == "postcondition" or not (
            program.has_guessed_type or (has_own_error and is_excused(failure.error, target, ""))
        )

    def find_counterexample(self, program: Program) -> Counterexample | None:
        if (failure := self.find_failure(program)) is None:
            return None
        uses_random_state = random.getstate() != random.Random(0).getstate()
        source = "import random; random.seed(0); " * uses_random_state + self.format_program(program)
        return Counterexample(source, describe_failure(failure, self.targets[program.target_index]))

    def try_program(self, program: Program) -> bool:
        """Run `program`, report the progress to the parent process, and return whether it fails."""
        progress, is_failing = self.progress, False
        is_minimizing = bool(progress.failing_programs)
        try:
            is_failing = self.find_failure(program) is not None and self.is_admitted(program)
            progress.call_count += self.sandbox.has_entered_watched_code and not is_minimizing
        except Interrupted:
            progress.interrupted_count += not is_minimizing
        if is_failing and not any(
            len(self.format_program(program)) > len(self.format_program(shortest)) or program == shortest
            for shortest in progress.failing_programs[-1:]
        ):
            progress.failing_programs[1:] = [program]  # the first ran in the least disturbed global state
        progress.blocked_event = self.sandbox.blocked_event
        self.sandbox.send(progress)
        return is_failing


def _iter_invariants(values: Mapping[str, object]) -> Iterator[tuple[Clause, object]]:
    for value in values.values():
        for invariant in getattr(type(value), "__invariants__", ()):
            yield Clause(invariant.condition), value
