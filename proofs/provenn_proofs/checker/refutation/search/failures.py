"""The ways in which a call fails, and their descriptions."""

import inspect
import re
import reprlib
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import icontract

from provenn_proofs.checker.refutation.replay import describe_exception, describe_frame_violation
from provenn_proofs.checker.refutation.search.callees import Callee, is_library_module
from provenn_proofs.checker.source import format_code_site

MAX_RESULT_LENGTH = 80


@dataclass(frozen=True)
class Violation:
    """A contract of icontract that was false for `values`, and the `error` that icontract raised."""

    error: BaseException
    contract: Any
    values: Mapping[str, object]

    @property
    def kind(self) -> Literal["class invariant", "postcondition", "precondition"]:
        if isinstance(self.contract, icontract._types.Invariant):
            return "class invariant"
        return "postcondition" if "result" in self.values else "precondition"


type Failure = Violation | BaseException | str  # a str is the path of an argument that must not change


class _ResultFormatter(reprlib.Repr):
    def repr_instance(self, value: object, level: int) -> str:
        if type(value).__repr__ is object.__repr__:  # it shows an address, which varies between runs
            return f"<{type(value).__name__} object>"
        return super().repr_instance(value, level)


def _describe_contract(violation: Violation) -> str:
    condition = violation.contract.condition
    try:
        text = icontract._represent.represent_condition(condition)
    except Exception:  # icontract cannot read the source of every lambda
        text = ""
    text = " ".join(re.sub(r"\Alambda\b[^:]*:", "", text).split())
    code = getattr(inspect.unwrap(condition), "__code__", None)
    site = f"{format_code_site(code)}: " if code else ""
    return f"{site}{violation.kind} fails" + f", in `{text}`" * bool(text)


def _describe_outcome(violation: Violation, target: Callee) -> str:
    if violation.kind == "class invariant":
        return f"violates the invariant of {type(violation.values['self']).__name__}"
    postconditions = getattr(icontract._checkers.find_checker(target.function), "__postconditions__", ())
    codes = [frame.f_code for frame, _ in traceback.walk_tb(violation.error.__traceback__)]
    if violation.contract not in postconditions or target.plain_function.__code__ in codes:
        return "violates the contract of a function that it calls"
    formatter = _ResultFormatter(maxother=MAX_RESULT_LENGTH, maxstring=MAX_RESULT_LENGTH)
    return f"returns {formatter.repr(violation.values['result'])}, which violates its contract"


def _describe_raise(error: BaseException) -> str:
    try:
        outcome = re.sub(r" at 0x[0-9a-f]+", "", describe_exception(error))
    except Exception:  # from the user's `__str__`
        outcome = f"raises {type(error).__name__}"
    sites = [
        f"{format_code_site(frame.f_code, line)}: the exception is raised here"
        for frame, line in list(traceback.walk_tb(error.__traceback__))[1:]
        if not frame.f_code.co_filename.startswith("<")
        and not is_library_module(frame.f_globals.get("__name__", ""))
    ]
    return "\n".join([" ".join(outcome.splitlines()), *sites[-1:]])


def describe_failure(failure: Failure, target: Callee) -> str:
    """Return a line with the outcome of the call, and a line with the site of the failure."""
    if isinstance(failure, str):
        return describe_frame_violation(failure)
    if isinstance(failure, Violation):
        return f"{_describe_outcome(failure, target)}\n{_describe_contract(failure)}"
    return _describe_raise(failure)
