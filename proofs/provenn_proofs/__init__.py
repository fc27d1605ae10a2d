"""The contract checker, and the registry of theorems about provenn."""

from collections.abc import Callable, Collection, Mapping, Sequence

from provenn_proofs.result import InternalError, Result, Verdict

__all__ = ["InternalError", "Result", "Verdict", "prove"]


def prove(
    function: Callable[..., object],
    bound: int | None = None,
    *,
    sizes: Mapping[str, int | tuple[int, int]] | None = None,
    modular: Collection[Callable[..., object]] = (),
    accept: str | Collection[str] = (),
    examples: Sequence[Sequence[object] | Mapping[str, object]] | None = None,
    timeout: float = 60.0,
    seed: int = 0,
    explain: bool = False,
) -> Result:
    """Check `function` against its contracts. In a test, write `assert prove(function)`.

    Parameters
    ----------
    function : callable
        A function with type hints, and with icontract conditions, `modifies` or assertions. Its source
        must be readable.
    bound : int, optional
        Check every input up to this size, which needs no invariants. By default, attempt a proof for all
        sizes, and fall back to a bounded check of small sizes.
    sizes : mapping of str to int or (int, int), optional
        Bounds of single parameters, which override `bound`. A pair bounds rows and columns.
    modular : collection of callables, optional
        Callees that a bounded check replaces by their contracts, if those are proved for all sizes.
    accept : str or collection of str, optional
        Verdicts that count as a success. `"bounded"` accepts the result of the fallback.
    examples : sequence of tuples or mappings, optional
        The arguments of calls that satisfy the precondition. `proved` needs one such call, and these are
        for a precondition for which the checker cannot find one.
    timeout : float, default 60.0
        CPU seconds for the whole check.
    seed : int, default 0
        Z3's random seed.
    explain : bool, default False
        List every obligation that is not discharged, and do not fall back to a bounded check.

    Returns
    -------
    Result
        True for `proved`. True for `bounded` only with `bound` or `accept=["bounded"]`.

    Raises
    ------
    ValueError
        If `bound` is negative, `sizes` names an unknown parameter, or `accept` contains a verdict other
        than `bounded` and `proved`.
    InternalError
        If the checker crashes.

    Examples
    --------
    >>> from icontract import ensure
    >>> from provenn_proofs import prove
    >>> @ensure(lambda result: result >= 0)
    ... def compute_magnitude(x: float) -> float:
    ...     return abs(x)
    >>> prove(compute_magnitude).counterexample
    "compute_magnitude(float('nan'))"
    """
    from provenn_proofs.checker.verifier import Checker

    return Checker(seed=seed, explain=explain).prove(
        function, bound, sizes=sizes, modular=modular, accept=accept, examples=examples, timeout=timeout
    )
