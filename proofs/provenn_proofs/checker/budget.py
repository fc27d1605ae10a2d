"""The time limit of a check."""

import time
from dataclasses import dataclass, field

from provenn_proofs.checker.errors import Undecided


@dataclass
class Budget:
    """A limit on CPU time, so that a busy machine does not change a verdict."""

    seconds: float
    start_time: float = field(default_factory=time.process_time)
    _next_check_time: float = field(default=0.0, init=False)

    @property
    def elapsed_seconds(self) -> float:
        return time.process_time() - self.start_time

    @property
    def remaining_seconds(self) -> float:
        return self.seconds - self.elapsed_seconds

    def raise_if_exhausted(self) -> None:
        if (now := time.monotonic()) < self._next_check_time:  # reading the CPU time is a slow system call
            return
        if (remaining_seconds := self.remaining_seconds) < 0:
            raise Undecided(f"the time limit of {self.seconds:.3g} CPU seconds ran out")
        self._next_check_time = now + remaining_seconds
