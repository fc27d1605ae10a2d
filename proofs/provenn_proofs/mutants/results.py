"""The outcome of checking one mutant."""

from dataclasses import dataclass
from enum import StrEnum


class MutantStatus(StrEnum):
    REFUTED = "refuted"  # the proof fails, and there is a counterexample
    REJECTED = "rejected"  # the proof fails, and no counterexample is known
    TIMED_OUT = "timed out"
    SURVIVED = "survived"
    UNTRIED = "untried"  # the original does not pass
    INTERNAL_ERROR = "internal error"  # the checker crashed


ERROR_STATUSES = (MutantStatus.UNTRIED, MutantStatus.INTERNAL_ERROR)


class DifferentialResult(StrEnum):
    SAME = "same results"
    NOT_REACHED = "line not reached"
    DIFFERENT = "WRONG RESULTS"


@dataclass(frozen=True)
class MutantResult:
    function: str
    site: str
    original: str
    mutant: str
    status: MutantStatus
    evidence: str  # the counterexample, the failed obligation, or the verdicts that still hold
    comparison: DifferentialResult | None = None  # for a mutant of a kernel
    explanation: str | None = None  # for a surviving mutant of a kernel
    seconds: float = 0.0

    @property
    def is_failure(self) -> bool:
        """Whether the check is an error, or a kernel's mutant survived without evidence and explanation."""
        if self.status is MutantStatus.SURVIVED and self.comparison is not None:
            return self.comparison is not DifferentialResult.SAME or self.explanation is None
        return self.status in ERROR_STATUSES
