"""The verdicts and results of the checker."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from provenn.errors import InputError, ProvennError


class Verdict(StrEnum):
    """The outcome of a check. Each member equals its lowercase name as a string.

    Attributes
    ----------
    PROVED
        The contract holds for inputs of every size.
    BOUNDED
        The contract holds for every input within the stated bound.
    REFUTED
        A counterexample was executed and failed.
    VACUOUS
        No input satisfies the precondition, or there is no contract.
    UNSUPPORTED
        A construct is outside the provable subset. The reason names its file and line.
    UNKNOWN
        A timeout, a truncated loop, or a counterexample that did not fail when it was replayed.

    Examples
    --------
    >>> from provenn_proofs import Verdict
    >>> Verdict.PROVED == "proved"
    True
    """

    PROVED = "proved"
    BOUNDED = "bounded"
    REFUTED = "refuted"
    VACUOUS = "vacuous"
    UNSUPPORTED = "unsupported"
    UNKNOWN = "unknown"


ACCEPTABLE_VERDICTS = (Verdict.PROVED, Verdict.BOUNDED)


class InternalError(ProvennError, RuntimeError):
    """The checker crashed, so there is no verdict.

    Attributes
    ----------
    __cause__ : Exception
        The original exception, with its traceback.

    Examples
    --------
    >>> from provenn.errors import ProvennError
    >>> from provenn_proofs import InternalError
    >>> issubclass(InternalError, ProvennError)
    True
    """


def parse_accepted_verdicts(accept: str | Iterable[str]) -> frozenset[Verdict]:
    """Parse `accept` into verdicts. Only `bounded` and `proved` are valid."""
    names = [accept] if isinstance(accept, str) else list(accept)
    for name in names:
        if name not in ACCEPTABLE_VERDICTS:
            raise InputError(f"accept must contain only 'bounded' or 'proved', not '{name}'.")
    return frozenset(map(Verdict, names))


@dataclass(frozen=True)
class Result:
    """A verdict with its evidence. True if the verdict is `proved` or `bounded` and has no `rejection`.

    Attributes
    ----------
    name : str
        The name of the function or theorem.
    verdict : Verdict
        The outcome of the check.
    bound : int or None
        For `bounded`, the largest size that was checked.
    seconds : float
        The wall-clock duration of the check.
    reason : str
        The failure, the unsupported construct, or the obligations that were not discharged.
    counterexample : str or None
        For `refuted`, a minimal failing call as Python source.
    scope : str
        The sizes that were checked, where `bound` alone does not describe them.
    assumptions : tuple of str
        The assumptions of the verdict, such as the rounding axioms.
    obligations : int
        The number of proof obligations.
    sizes : tuple of (str, tuple of int)
        The bound that was reached for each parameter in the `sizes` argument of `prove`, and for each
        integer that had to be bounded because it drives a loop or a recursion.
    rejection : str
        Not empty if the verdict is weaker than the one that was requested or declared.

    Examples
    --------
    >>> from provenn_proofs import Result, Verdict
    >>> result = Result("reverse", Verdict.BOUNDED, bound=4)
    >>> result
    reverse: bounded (sizes up to 4)
    >>> bool(result)
    True
    """

    name: str
    verdict: Verdict
    bound: int | None = None
    seconds: float = 0.0
    reason: str = ""
    counterexample: str | None = None
    scope: str = ""
    assumptions: tuple[str, ...] = ()
    obligations: int = 0
    sizes: tuple[tuple[str, tuple[int, ...]], ...] = ()
    rejection: str = ""

    def __bool__(self) -> bool:
        return self.verdict in ACCEPTABLE_VERDICTS and not self.rejection

    def __repr__(self) -> str:
        scope = self.scope or (f"sizes up to {self.bound}" if self.bound is not None else "")
        summary = f"{self.name}: {self.verdict}" + (f" ({scope})" if scope else "")
        return "\n  ".join(filter(None, [summary, self.counterexample, self.reason, self.rejection]))


@dataclass(frozen=True)
class ErrorReport:
    """A picklable record of an internal error, which a worker process returns instead of a `Result`."""

    name: str
    traceback: str
    seconds: float = 0.0

    def __bool__(self) -> bool:
        return False
