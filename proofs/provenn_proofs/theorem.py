"""An entry of the theorem registry."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import zip_longest

from provenn_proofs.result import ACCEPTABLE_VERDICTS, Result, Verdict


@dataclass(frozen=True)
class Theorem:
    """A named statement and its proof: exactly one of `function` and `check`.

    It declares a verdict, and a weaker result fails. With `function`, `bound=None` declares `proved` and
    `bound=N` declares `bounded` at N. With `check`, `verdict` is required, and `bounded` needs
    `bound` or `scope`.
    """

    name: str
    statement: str
    counterpart: str = ""  # the Coq or Isabelle result that it corresponds to
    function: Callable[..., object] | None = None  # a contracted function, for the checker
    bound: int | None = None  # None declares all sizes
    sizes: Mapping[str, int | tuple[int, int]] = field(default_factory=dict)  # bounds of single arguments
    modular: tuple[
        Callable[..., object], ...
    ] = ()  # callees that a bounded check replaces by their contracts
    check: Callable[[], Result] | None = None  # runs the library code directly on Z3 terms
    verdict: Verdict | None = None  # the verdict that `check` must return
    scope: str = ""  # the cases that `check` must cover, where `bound` cannot express them

    def __post_init__(self) -> None:
        if (self.function is None) == (self.check is None):
            raise ValueError(f"theorem {self.name} needs exactly one of `function` and `check`")
        if self.check is not None and self.verdict not in ACCEPTABLE_VERDICTS:
            raise ValueError(f"theorem {self.name} has `check`, so `verdict` must be proved or bounded")
        if self.verdict not in (None, self.declared_verdict):
            raise ValueError(
                f"theorem {self.name} has verdict={self.verdict}, bound={self.bound}, scope={self.scope!r}; "
                "a bounded theorem needs `bound` or `scope`, and a proved theorem has neither"
            )

    @property
    def declared_verdict(self) -> Verdict:
        return Verdict.PROVED if self.bound is None and not self.scope else Verdict.BOUNDED

    def apply_requested_bound(self, bound: int | None) -> Theorem:
        """Return the theorem under `--bound`. The declared bound of a `check` can only increase."""
        if bound is None or (self.check is not None and (self.bound is None or self.bound >= bound)):
            return self
        return replace(self, bound=bound, verdict=Verdict.BOUNDED)

    def enforce_declaration(self, result: Result, origin: str = "declared") -> Result:
        """Return `result` with a `rejection` if it is weaker than the declaration."""
        if self._is_satisfied_by(result):
            return result
        expected = _format_verdict(self.declared_verdict, self.bound, self._declared_sizes, self.scope)
        actual = _format_verdict(
            result.verdict, result.bound, dict(result.sizes), result.scope if self.scope else ""
        )
        return replace(result, rejection=f"{origin} {expected}, but obtained {actual}")

    @property
    def _declared_sizes(self) -> dict[str, tuple[int, ...]]:
        return {name: (size,) if isinstance(size, int) else size for name, size in self.sizes.items()}

    def _is_satisfied_by(self, result: Result) -> bool:
        if result.verdict is not Verdict.BOUNDED or self.declared_verdict is Verdict.PROVED:
            return result.verdict is Verdict.PROVED
        actual_sizes = dict(result.sizes)
        return (
            (self.bound is None or (result.bound is not None and result.bound >= self.bound))
            and self.scope in ("", result.scope)
            and actual_sizes.keys() == self.sizes.keys()
            and all(
                actual >= expected
                for name, size in self._declared_sizes.items()
                for actual, expected in zip_longest(actual_sizes[name], size, fillvalue=0)
            )
        )


def _format_verdict(
    verdict: Verdict, bound: int | None, sizes: Mapping[str, tuple[int, ...]], scope: str
) -> str:
    if verdict is not Verdict.BOUNDED:
        return f"`{verdict}`"
    limits = [f"bound {bound}"] if bound is not None else []
    limits += [f"{name} up to {' x '.join(map(str, size))}" for name, size in sizes.items()]
    return f"`{verdict}` ({'; '.join(filter(None, [*limits, scope])) or 'no stated bound'})"
