"""More integer loops against which inference was developed. Some take a list of choices."""

from collections.abc import Sequence

from icontract import ensure, require

CAPACITY = 4096


@require(lambda size: size > 0)
def track_ring_buffer(size: int, events: list[bool]) -> None:
    head = tail = count = 0
    for is_push in events:
        if is_push and count < size:
            tail = tail + 1 if tail + 1 < size else 0
            count += 1
        elif not is_push and count > 0:
            head = head + 1 if head + 1 < size else 0
            count -= 1
    if head == tail:
        assert count == 0 or count == size


@require(lambda events: len(events) > 0)
def alternate_locks(events: list[int]) -> None:
    readers, is_writing = 0, False
    for event in events:
        if event == 0 and not is_writing:
            readers += 1
        elif event == 1 and readers > 0:
            readers -= 1
        elif event == 2 and readers == 0:
            is_writing = True
        elif event == 3:
            is_writing = False
        assert not (is_writing and readers > 0)


@require(lambda choices: len(choices) > 0)
def drift_apart(choices: list[bool]) -> None:
    x, y, z = 0, 0, 0
    for choice in choices:
        if choice:
            x += 1
            y += 100
        elif x >= 4:
            x += 1
            y += 1
        z = y - x
    assert x < 4 or y > 2
    assert z >= 0


@require(lambda limit: limit > 1000)
def count_with_reset(limit: int, choices: list[bool]) -> None:
    count, position = 1, 0
    while position < len(choices):
        if choices[position] and count != limit:
            count += 1
        elif count == limit:
            count = 1
        position += 1
    assert 1 <= count <= limit


@require(lambda i, j, x, y: x == i and y == j and i >= 0)
@ensure(lambda i, j, result: i != j or result == 0)
def drain_copies(i: int, j: int, x: int, y: int) -> int:
    while x != 0:
        x -= 1
        y -= 1
    return y


@ensure(lambda result: result > 0)
def escape_negative() -> int:
    x, y = -70_000, -3
    while x < 0:
        x += y
        y += 1
    return y


@ensure(lambda result: result == (4096, 2048))
def fill_half_rate() -> tuple[int, int]:
    i = half = 0
    while i < CAPACITY:
        if i % 2 == 1:
            half += 1
        i += 1
    return i, half


@ensure(lambda result: result == 750_000)
def change_rate_late() -> int:
    i = total = 0
    while i < 500_000:
        total += 1 if i < 250_000 else 2
        i += 1
    return total


@ensure(lambda result: result[0] - result[1] <= 3)
def converge_pointers() -> tuple[int, int]:
    low, high = 1, 2000
    while high >= low:
        low += 2
        high -= 1
    return low, high


@require(lambda n: n >= 0)
@ensure(lambda n, result: 6 * result == n * (n - 1) * (n - 2))
def count_triples(n: int) -> int:
    count = 0
    for i in range(n):
        for j in range(i):
            for _ in range(j):
                count += 1
    return count


@require(lambda n: n >= 0)
@ensure(lambda n, result: 30 * result == 6 * n**5 + 15 * n**4 + 10 * n**3 - n)
def sum_fourth_powers(n: int) -> int:
    total = c = 0
    while c < n:
        c += 1
        total += c * c * c * c
    return total


@require(lambda n: n >= 0)
@ensure(lambda n, result: result**3 <= n < (result + 1) ** 3)
def find_cube_root(n: int) -> int:
    root = 0
    while (root + 1) ** 3 <= n:
        root += 1
    return root


@require(lambda a, b: a >= 0 and b >= 1)
@ensure(lambda a, b, result: result == (a // b, a % b))
def divide_by_counting(a: int, b: int) -> tuple[int, int]:
    quotient, remainder, left = 0, 0, a
    while left != 0:
        if remainder + 1 == b:
            quotient += 1
            remainder = 0
        else:
            remainder += 1
        left -= 1
    return quotient, remainder


@require(lambda a, b: a > 0 and b > 0)
@ensure(lambda a, b, result: result[0] * result[1] == 2 * a * b)
def find_gcd_and_multiple(a: int, b: int) -> tuple[int, int]:
    x, y, u, v = a, b, b, a
    while x != y:
        if x > y:
            x -= y
            v += u
        else:
            y -= x
            u += v
    return x, u + v


@require(lambda dx, dy: 0 <= dy <= dx and dx > 0)
@ensure(lambda dx, dy, result: result == dy)
def draw_line(dx: int, dy: int) -> int:
    error, y = 2 * dy - dx, 0
    for _ in range(dx):
        if error >= 0:
            y += 1
            error -= 2 * dx
        error += 2 * dy
    return y


def compute_power(base: int, exponent: int) -> int:
    return 1 if exponent <= 0 else base * compute_power(base, exponent - 1)


@require(lambda exponent: exponent >= 0)
@ensure(lambda base, exponent, result: result == compute_power(base, exponent))
def raise_by_counting_down(base: int, exponent: int) -> int:
    value, left = 1, exponent
    while left:
        value *= base
        left -= 1
    return value


def count_digits_recursively(n: int) -> int:
    return 1 if n < 10 else 1 + count_digits_recursively(n // 10)


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == count_digits_recursively(n))
def count_digits(n: int) -> int:
    count = 1
    while n >= 10:
        n //= 10
        count += 1
    return count


def compute_tribonacci(n: int) -> int:
    if n < 3:
        return 1 if n == 2 else 0
    return compute_tribonacci(n - 1) + compute_tribonacci(n - 2) + compute_tribonacci(n - 3)


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == compute_tribonacci(n))
def iterate_tribonacci(n: int) -> int:
    if n < 2:
        return 0
    a, b, c = 0, 0, 1
    for _ in range(3, n + 1):
        a, b, c = b, c, a + b + c
    return c


@require(lambda n: n >= 1)
@ensure(lambda n, result: result[0] * 2 ** result[1] == n and result[0] % 2 == 1)
def remove_factors_of_two(n: int) -> tuple[int, int]:
    exponent = 0
    while n % 2 == 0:
        n //= 2
        exponent += 1
    return n, exponent


@require(lambda n: n >= 2)
@ensure(lambda n, result: n % result == 0 and all(n % d != 0 for d in range(2, result)))
def find_smallest_factor(n: int) -> int:
    factor = 2
    while n % factor != 0:
        factor += 1
    return factor


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == n)
def stop_by_flag(n: int) -> int:
    is_done, i = False, 0
    while not is_done:
        if i == n:
            is_done = True
        else:
            i += 1
    return i


def add_repeatedly(value: int, count: int, step: int) -> int:
    while count > 0:
        value += step
        count -= 1
    return value


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == 5 * n)
def call_helper_twice(n: int) -> int:
    return add_repeatedly(add_repeatedly(0, n, 2), n, 3)


@require(lambda start, stop, step: step > 0 and start <= stop)
@ensure(lambda start, stop, step, result: (result - 1) * step < stop - start <= result * step)
def count_steps(start: int, stop: int, step: int) -> int:
    count = 0
    while start < stop:
        start += step
        count += 1
    return count


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == (n + 2) // 3 * 2)
def count_strides(n: int) -> int:
    total = 0
    for _index in range(0, n, 3):
        total += 2
    return total


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == n * n)
def sum_odd_downward(n: int) -> int:
    total = 0
    for i in range(n, 0, -1):
        total += 2 * i - 1
    return total


@ensure(
    lambda moves, result: (
        abs(result[0]) + abs(result[1]) <= len(moves) and (result[0] + result[1] + len(moves)) % 2 == 0
    )
)
def walk_grid(moves: Sequence[int]) -> tuple[int, int]:
    x = y = 0
    for move in moves:
        if move == 0:
            x += 1
        elif move == 1:
            x -= 1
        elif move == 2:
            y += 1
        else:
            y -= 1
    return x, y


@require(lambda a, b, n: n >= 0)
@ensure(lambda a, b, n, result: result == (a if n % 2 == 0 else b))
def swap_repeatedly(a: int, b: int, n: int) -> int:
    while n > 0:
        a, b, n = b, a, n - 1
    return a


@ensure(lambda a, b, c, result: result[0] <= result[1] <= result[2] and sum(result) == a + b + c)
def sort_three(a: int, b: int, c: int) -> tuple[int, int, int]:
    while a > b or b > c:
        if a > b:
            a, b = b, a
        else:
            b, c = c, b
    return a, b, c


@require(lambda days: days >= 1)
@ensure(lambda result: result[0] >= 1980 and 1 <= result[1] <= 366)
def convert_days(days: int) -> tuple[int, int]:
    year = 1980
    while days > 365:
        if year % 4 == 0:
            if days == 366:
                break
            days -= 366
        else:
            days -= 365
        year += 1
    return year, days


@require(lambda n, m: n >= 0 and m >= 1)
@ensure(lambda n, m, result: result == n * m)
def scan_flattened(n: int, m: int) -> int:
    row = column = visited = 0
    while row < n:
        visited += 1
        column += 1
        if column == m:
            row += 1
            column = 0
    return visited


@require(lambda n: n > 0)
def exchange_tokens(n: int, choices: list[int]) -> None:
    idle, waiting, active, semaphore = n, 0, 0, 1
    for choice in choices:
        if choice == 0 and idle > 0:
            idle -= 1
            waiting += 1
        elif choice == 1 and waiting > 0 and semaphore > 0:
            waiting -= 1
            semaphore -= 1
            active += 1
        elif active > 0:
            active -= 1
            semaphore += 1
            idle += 1
    assert active <= 1 and idle + waiting >= n - 1


@require(lambda choices: len(choices) > 0)
def increment_by_parity(choices: list[bool]) -> None:
    w, z, x, y = 1, 0, 0, 0
    for choice in choices:
        if choice:
            if w % 2 == 1:
                x += 1
            if z % 2 == 0:
                y += 1
        else:
            z = x + y
            w = z + 1
    assert x == y


@require(lambda low, high: low <= high)
@ensure(lambda low, high, result: result == (low + high) // 2)
def find_midpoint(low: int, high: int) -> int:
    while high - low >= 2:
        low += 1
        high -= 1
    return low


@require(lambda n: n >= 1)
@ensure(lambda n, result: n <= result < 2 * n)
def round_up_to_power(n: int) -> int:
    power = 1
    while power < n:
        power <<= 1
    return power


@require(lambda n: n >= 0)
@ensure(lambda n, result: result * (result + 1) <= 2 * n < (result + 1) * (result + 2))
def count_staircase_rows(n: int) -> int:
    rows = 0
    while n > rows:
        rows += 1
        n -= rows
    return rows


@require(lambda n: n >= 0)
@ensure(lambda n, result: result % 9 == n % 9)
def sum_digits_modulo_nine(n: int) -> int:
    total = 0
    while n > 0:
        n, digit = divmod(n, 10)
        total += digit
    return total


@require(lambda n: n >= 0)
@ensure(lambda n, result: (result is None) == (n == 0) and (result is None or result == n - 1))
def remember_last(n: int) -> int | None:
    last, i = None, 0
    while i < n:
        last = i
        i += 1
    return last


@require(lambda velocity, n: n >= 0)
@ensure(lambda velocity, n, result: result == velocity * n - 5 * n * (n + 1))
def integrate_motion(velocity: int, n: int) -> int:
    height = 0
    for _ in range(n):
        velocity -= 10
        height += velocity
    return height


@ensure(lambda a, b, result: result == a + b)
def add_by_increments(a: int, b: int) -> int:
    while b > 0:
        a, b = a + 1, b - 1
    while b < 0:
        a, b = a - 1, b + 1
    return a


@require(lambda n: n >= 0)
@ensure(lambda n, result: result <= 2 * n)
def amortize_stack(n: int, pop_count: int) -> int:
    size = cost = 0
    for _ in range(n):
        size += 1
        cost += 1
        popped = 0
        while size > 0 and popped < pop_count:
            size -= 1
            popped += 1
            cost += 1
    return cost
