"""The sieve of Eratosthenes, against trial division. Divisibility needs stated invariants and lemmas."""

from icontract import ensure, require

from provenn_spec import claim, decreases, ghost, invariant


def has_factor_below(number: int, stop: int) -> bool:
    """Return whether a proper divisor of `number` is in range(2, stop)."""
    if stop <= 2:
        return False
    return has_factor_below(number, stop - 1) or (stop - 1 < number and number % (stop - 1) == 0)


@require(lambda quotient, factor, offset: 0 <= offset < factor)
@ensure(lambda quotient, factor, offset: (quotient * factor + offset) % factor == offset)
def prove_remainder(quotient: int, factor: int, offset: int) -> None:
    pass


@require(lambda number, factor, divisor: factor > 0 and divisor > 0)
@require(lambda number, factor, divisor: number % factor == 0 and factor % divisor == 0)
@ensure(lambda number, divisor: number % divisor == 0)
def prove_divisor_is_inherited(number: int, factor: int, divisor: int) -> None:
    claim(lambda: number == number // factor * factor and factor == factor // divisor * divisor)
    claim(lambda: number == number // factor * (factor // divisor) * divisor)
    prove_remainder(number // factor * (factor // divisor), divisor, 0)


@require(lambda factor, stop: 2 <= stop <= factor)
@ensure(
    lambda number, factor, stop: (
        number <= factor
        or number % factor != 0
        or not has_factor_below(factor, stop)
        or has_factor_below(number, stop)
    )
)
def prove_factor_is_inherited(number: int, factor: int, stop: int) -> None:
    decreases(lambda: stop)
    if stop > 2:
        prove_factor_is_inherited(number, factor, stop - 1)
        if number % factor == 0 and factor % (stop - 1) == 0:
            prove_divisor_is_inherited(number, factor, stop - 1)


@require(lambda size: size >= 2)
@ensure(lambda size, result: len(result) == size)
@ensure(lambda size, result: all(result[k] != has_factor_below(k, size) for k in range(2, size)))
def sieve(size: int) -> list[bool]:
    is_prime = [True] * size
    for factor in range(2, size):
        invariant(lambda: all(is_prime[k] != has_factor_below(k, factor) for k in range(2, size)))
        if not is_prime[factor]:
            ghost(lambda: [prove_factor_is_inherited(k, factor, factor) for k in range(size)])
            continue
        multiple = 2 * factor
        while multiple < size:
            invariant(lambda: multiple >= 2 * factor and multiple % factor == 0)
            invariant(
                lambda: all(
                    is_prime[k] != has_factor_below(k, factor + 1) for k in range(2, min(multiple, size))
                )
            )
            invariant(lambda: all(is_prime[k] != has_factor_below(k, factor) for k in range(multiple, size)))
            is_prime[multiple] = False
            multiple += factor
    return is_prime
