"""Integer loops against which inference was developed."""

from icontract import ensure, require


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == n)
def transfer_units(n: int) -> int:
    x, y = n, 0
    while x > 0:
        x -= 1
        y += 1
    return y


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == 3 * n)
def split_triples(n: int, threshold: int) -> int:
    a, b = 0, 0
    for i in range(n):
        if i < threshold:
            a += 1
            b += 2
        else:
            a += 2
            b += 1
    return a + b


@require(lambda n: n >= 0)
@ensure(lambda n, result: 2 * result == n * (n + 1))
def sum_integers(n: int) -> int:
    total = 0
    for i in range(1, n + 1):
        total += i
    return total


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == n * (n + 1) * (2 * n + 1) // 6)
def sum_squares(n: int) -> int:
    total, i = 0, 0
    while i < n:
        i += 1
        total += i * i
    return total


@require(lambda n: n >= 0)
@ensure(lambda n, result: 4 * result == (n * (n + 1)) ** 2)
def sum_cubes(n: int) -> int:
    total = 0
    for i in range(n + 1):
        total += i**3
    return total


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == n**3)
def cube_by_differences(n: int) -> int:
    x, y, z = 0, 1, 6
    for _ in range(n):
        x += y
        y += z
        z += 6
    return x


@require(lambda n: n >= 0)
@ensure(lambda n, result: result * result <= n < (result + 1) * (result + 1))
def find_root_by_odd_sums(n: int) -> int:
    root, odd, square = 0, 1, 1
    while square <= n:
        root += 1
        odd += 2
        square += odd
    return root


@require(lambda n: n >= 0)
@ensure(lambda n, result: result * result <= n < (result + 1) * (result + 1))
def find_root_by_bisection(n: int) -> int:
    low, high = 0, n + 1
    while high - low > 1:
        middle = (low + high) // 2
        if middle * middle <= n:
            low = middle
        else:
            high = middle
    return low


@require(lambda a, b: a >= 0 and b > 0)
@ensure(lambda a, b, result: result[0] * b + result[1] == a and 0 <= result[1] < b)
def divide_by_subtraction(a: int, b: int) -> tuple[int, int]:
    quotient = 0
    while a >= b:
        a -= b
        quotient += 1
    return quotient, a


@require(lambda a, b: a >= 0 and b > 0)
@ensure(lambda a, b, result: result[0] * b + result[1] == a and 0 <= result[1] < b)
def divide_by_doubling(a: int, b: int) -> tuple[int, int]:
    quotient, remainder = 0, a
    while remainder >= b:
        factor, multiple = 1, b
        while remainder >= 2 * multiple:
            factor *= 2
            multiple *= 2
        remainder -= multiple
        quotient += factor
    return quotient, remainder


@require(lambda b: b >= 0)
@ensure(lambda a, b, result: result == a * b)
def multiply_by_halving(a: int, b: int) -> int:
    product = 0
    while b != 0:
        if b % 2 == 1:
            product += a
        a *= 2
        b //= 2
    return product


@require(lambda a, b: a > 0 and b > 0)
@ensure(lambda a, b, result: result[0] == a * result[1] + b * result[2])
def find_bezout_coefficients(a: int, b: int) -> tuple[int, int, int]:
    x, y, p, q, r, s = a, b, 1, 0, 0, 1
    while x != y:
        if x > y:
            x, p, r = x - y, p - q, r - s
        else:
            y, q, s = y - x, q - p, s - r
    return x, p, r


@require(lambda rows, columns: rows >= 0 and columns >= 0)
@ensure(lambda rows, columns, result: result == rows * columns)
def count_cells(rows: int, columns: int) -> int:
    count = 0
    for _row in range(rows):
        for _column in range(columns):
            count += 1
    return count


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == n * (n - 1) // 2)
def count_pairs(n: int) -> int:
    count = 0
    for i in range(n):
        for _ in range(i + 1, n):
            count += 1
    return count


@ensure(lambda result: result == 100)
def run_two_phases() -> int:
    x, y = 0, 50
    while x < 100:
        x += 1
        if x > 50:
            y += 1
    return y


@require(lambda m: m >= 0)
@ensure(lambda result: result == 0)
def rise_and_fall(m: int) -> int:
    height = 0
    for step in range(2 * m):
        height += 1 if step < m else -1
    return height


@ensure(lambda n, result: result == max(n, 0))
def count_down_to_zero(n: int) -> int:
    count = 0
    while n > 0:
        n -= 1
        count += 1
    return count


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == (n % 2 == 0))
def toggle_flag(n: int) -> bool:
    is_even = True
    for _ in range(n):
        is_even = not is_even
    return is_even


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == (n + 1) // 2)
def count_even_indices(n: int) -> int:
    count = 0
    for i in range(n):
        if i % 2 == 0:
            count += 1
    return count


@require(lambda n: n >= 0 and n % 2 == 0)
@ensure(lambda n, result: result == n)
def step_by_two(n: int) -> int:
    x = 0
    while x != n:
        x += 2
    return x


@ensure(lambda result: result == 1_000_002)
def step_by_three() -> int:
    x = 0
    while x < 1_000_000:
        x += 3
    return x


@require(lambda n: n >= 0)
@ensure(lambda n, is_double, result: result == (2 * n if is_double else n))
def add_by_mode(n: int, is_double: bool) -> int:
    total = 0
    while n > 0:
        total += 2 if is_double else 1
        n -= 1
    return total


def compute_factorial(n: int) -> int:
    return 1 if n <= 0 else n * compute_factorial(n - 1)


def compute_fibonacci(n: int) -> int:
    return n if n < 2 else compute_fibonacci(n - 1) + compute_fibonacci(n - 2)


def compute_gcd(a: int, b: int) -> int:
    return a if b <= 0 else compute_gcd(b, a % b)


def compute_digit_sum(n: int) -> int:
    return 0 if n <= 0 else n % 10 + compute_digit_sum(n // 10)


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == compute_factorial(n))
def multiply_downward(n: int) -> int:
    product = 1
    while n > 0:
        product *= n
        n -= 1
    return product


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == compute_fibonacci(n))
def iterate_fibonacci(n: int) -> int:
    a, b = 0, 1
    for _ in range(n):
        a, b = b, a + b
    return a


@require(lambda a, b: a >= 0 and b >= 0)
@ensure(lambda a, b, result: result == compute_gcd(a, b))
def iterate_gcd(a: int, b: int) -> int:
    while b:
        a, b = b, a % b
    return a


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == compute_digit_sum(n))
def sum_digits(n: int) -> int:
    total = 0
    while n > 0:
        total += n % 10
        n //= 10
    return total


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == 2**n - 1)
def sum_powers_of_two(n: int) -> int:
    total, term = 0, 1
    for _ in range(n):
        total += term
        term *= 2
    return total


@require(lambda n: n >= 1)
@ensure(lambda n, result: 2**result <= n < 2 ** (result + 1))
def find_logarithm(n: int) -> int:
    exponent, power = 0, 1
    while 2 * power <= n:
        power *= 2
        exponent += 1
    return exponent


@require(lambda n: n >= 0)
@ensure(lambda n, result: result[0] * 60 + result[1] == n and 0 <= result[1] < 60)
def advance_clock(n: int) -> tuple[int, int]:
    minutes, seconds = 0, 0
    for _ in range(n):
        seconds += 1
        if seconds == 60:
            minutes, seconds = minutes + 1, 0
    return minutes, seconds


@ensure(lambda a, b, result: result == abs(a - b))
def walk_to_target(a: int, b: int) -> int:
    steps = 0
    while a != b:
        a += 1 if a < b else -1
        steps += 1
    return steps


@require(lambda a, b: a >= 0 and b >= 0)
@ensure(lambda a, b, result: result == min(a, b))
def count_down_both(a: int, b: int) -> int:
    count = 0
    while a > 0 and b > 0:
        a, b, count = a - 1, b - 1, count + 1
    return count


@require(lambda a, b, base: a >= 0 and b >= 0 and base >= 0)
@ensure(lambda result: result == 0)
def count_down_lexicographically(a: int, b: int, base: int) -> int:
    while a > 0 or b > 0:
        if b > 0:
            b -= 1
        else:
            a, b = a - 1, base
    return a + b


@require(lambda n: n >= 0)
@ensure(lambda n, result: n <= result <= 3 * n)
def add_one_or_three(n: int, seed: int) -> int:
    total = 0
    for i in range(n):
        total += 1 if (seed + i) % 3 == 0 else 3
    return total


@require(lambda n: n >= 0)
@ensure(lambda result: result == 0)
def fill_and_drain(n: int) -> int:
    level, i = 0, 0
    while i < n:
        level += 2
        i += 1
    while i > 0:
        level -= 2
        i -= 1
    return level


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == 5 * n + 7)
def break_at_limit(n: int) -> int:
    x, i = 7, 0
    while True:
        if i >= n:
            break
        x += 5
        i += 1
    return x


@ensure(lambda n, result: result == (91 if n <= 101 else n - 10))
def iterate_mccarthy(n: int) -> int:
    depth = 1
    while depth > 0:
        if n > 100:
            n -= 10
            depth -= 1
        else:
            n += 11
            depth += 1
    return n


@require(lambda n: n >= 2)
@ensure(lambda n, result: result == all(n % d != 0 for d in range(2, n)))
def check_primality(n: int) -> bool:
    is_prime = True
    for divisor in range(2, n):
        if n % divisor == 0:
            is_prime = False
    return is_prime


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == sum(k for k in range(n) if k % 3 == 0 or k % 5 == 0))
def sum_multiples(n: int) -> int:
    total, k = 0, n
    while k > 0:
        k -= 1
        if k % 3 == 0 or k % 5 == 0:
            total += k
    return total


@require(lambda x, y: 0 <= x <= 2 and 0 <= y <= 2)
@ensure(lambda result: result[0] != 4 or result[1] != 0)
def advance_together(x: int, y: int, n: int) -> tuple[int, int]:
    for _ in range(n):
        x += 2
        y += 2
    return x, y


@require(lambda n: n >= 0)
@ensure(lambda n, result: result >= n)
def grow_mutually(n: int) -> int:
    x, y = 1, 0
    while y < n:
        x, y = x + y, y + 1
    return x


@require(lambda amount: amount >= 0)
@ensure(lambda amount, result: 25 * result[0] + 10 * result[1] + result[2] == amount)
def make_change(amount: int) -> tuple[int, int, int]:
    quarters = dimes = 0
    while amount >= 10:
        if amount >= 25:
            amount -= 25
            quarters += 1
        else:
            amount -= 10
            dimes += 1
    return quarters, dimes, amount


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == n // 3)
def cycle_states(n: int) -> int:
    state = cycles = 0
    for _ in range(n):
        if state == 0:
            state = 1
        elif state == 1:
            state = 2
        else:
            state = 0
            cycles += 1
    return cycles


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == (-(n // 2) if n % 2 == 0 else (n + 1) // 2))
def sum_alternating(n: int) -> int:
    total, sign = 0, 1
    for i in range(1, n + 1):
        total += sign * i
        sign = -sign
    return total


@require(lambda ratio, n: n >= 0)
@ensure(lambda ratio, n, result: result * (ratio - 1) == ratio**n - 1)
def sum_geometric_series(ratio: int, n: int) -> int:
    total, term = 0, 1
    for _ in range(n):
        total += term
        term *= ratio
    return total


@require(lambda n, capacity: n >= 0 and capacity >= 0)
@ensure(lambda n, capacity, result: result == min(2 * n, capacity))
def fill_with_saturation(n: int, capacity: int) -> int:
    level, i = 0, 0
    while i < n:
        level = min(level + 2, capacity)
        i += 1
    return level
