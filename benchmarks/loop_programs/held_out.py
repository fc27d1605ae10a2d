"""Integer loops that were written after inference was complete. Do not tune inference to them."""

from icontract import ensure, require


@require(lambda items, size: items >= 0 and size > 0)
@ensure(lambda items, size, result: result == (items + size - 1) // size)
def count_pages(items: int, size: int) -> int:
    pages = 0
    while pages * size < items:
        pages += 1
    return pages


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == n * (3 * n - 1) // 2)
def compute_pentagonal(n: int) -> int:
    value, gap = 0, 1
    for _ in range(n):
        value += gap
        gap += 3
    return value


@require(lambda n: n >= 0)
@ensure(lambda n, result: 3 * result == n * (n + 1) * (n + 2))
def sum_oblong_numbers(n: int) -> int:
    total = 0
    while n > 0:
        total += n * (n + 1)
        n -= 1
    return total


@require(lambda seconds: seconds >= 0)
@ensure(lambda seconds, result: result == (seconds // 3600, seconds % 3600 // 60, seconds % 60))
def split_duration(seconds: int) -> tuple[int, int, int]:
    hours = minutes = 0
    while seconds >= 3600:
        seconds -= 3600
        hours += 1
    while seconds >= 60:
        seconds -= 60
        minutes += 1
    return hours, minutes, seconds


@ensure(lambda angle, result: 0 <= result < 360 and (result - angle) % 360 == 0)
def normalize_angle(angle: int) -> int:
    while angle < 0 or angle >= 360:
        angle += 360 if angle < 0 else -360
    return angle


@require(lambda balance: balance >= 0)
@ensure(lambda balance, result: result[0] >= 0 and result[0] + result[1] == balance)
def apply_withdrawals(balance: int, amounts: list[int]) -> tuple[int, int]:
    paid = 0
    for amount in amounts:
        if 0 < amount <= balance:
            balance -= amount
            paid += amount
    return balance, paid


@ensure(lambda games, result: 3 * result[0] + result[1] == result[2] and result[2] <= 3 * len(games))
def score_season(games: list[int]) -> tuple[int, int, int]:
    wins = draws = points = 0
    for margin in games:
        if margin > 0:
            wins += 1
            points += 3
        elif margin == 0:
            draws += 1
            points += 1
    return wins, draws, points


@require(lambda n: n >= 0)
@ensure(lambda result: result >= 0)
def grow_buffer(n: int) -> int:
    size, capacity, copies = 0, 1, 0
    while size < n:
        if size == capacity:
            copies += size
            capacity *= 2
        size += 1
    return 2 * n - copies


@require(lambda head_start: head_start >= 0)
@ensure(lambda head_start, result: result == 2 * head_start)
def chase_runner(head_start: int) -> int:
    slow, fast = head_start, 0
    while fast != slow:
        slow += 1
        fast += 2
    return fast


@require(lambda depth: depth > 5)
@ensure(lambda depth, result: result == (depth - 1) // 2)
def climb_well(depth: int) -> int:
    height = days = 0
    while True:
        height += 4
        days += 1
        if height >= depth:
            return days
        height -= 2


def compute_lucas(n: int) -> int:
    return 2 if n <= 0 else 1 if n == 1 else compute_lucas(n - 1) + compute_lucas(n - 2)


@require(lambda n: n >= 1)
@ensure(lambda n, result: result == compute_lucas(n))
def iterate_lucas(n: int) -> int:
    previous, current, i = 2, 1, 1
    while i != n:
        previous, current, i = current, previous + current, i + 1
    return current


def count_bits_recursively(n: int) -> int:
    return 0 if n <= 0 else n % 2 + count_bits_recursively(n // 2)


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == count_bits_recursively(n))
def count_set_bits(n: int) -> int:
    count = 0
    while n:
        count += n & 1
        n >>= 1
    return count


def count_hanoi_moves(n: int) -> int:
    return 0 if n <= 0 else 2 * count_hanoi_moves(n - 1) + 1


@ensure(lambda disks, result: result == count_hanoi_moves(disks))
def iterate_hanoi(disks: int) -> int:
    moves = 0
    for _ in range(disks):
        moves += moves + 1
    return moves


def compute_falling_power(n: int, k: int) -> int:
    return 1 if k <= 0 else n * compute_falling_power(n - 1, k - 1)


@require(lambda k: k >= 0)
@ensure(lambda n, k, result: result == compute_falling_power(n, k))
def count_arrangements(n: int, k: int) -> int:
    product = 1
    while k > 0:
        product, n, k = product * n, n - 1, k - 1
    return product


def reverse_recursively(n: int, suffix: int) -> int:
    return suffix if n <= 0 else reverse_recursively(n // 10, 10 * suffix + n % 10)


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == reverse_recursively(n, 0))
def reverse_digits(n: int) -> int:
    reversed_value = 0
    while n > 0:
        reversed_value = 10 * reversed_value + n % 10
        n //= 10
    return reversed_value


@require(lambda n: n >= 0)
@ensure(lambda n, result: 2 * result == 3**n + 1)
def iterate_affine_map(n: int) -> int:
    x, i = 1, n
    while i > 0:
        x = 3 * x - 1
        i -= 1
    return x


@require(lambda first, gap, n: n >= 0)
@ensure(lambda first, gap, n, result: 2 * result == n * (2 * first + (n - 1) * gap))
def sum_progression(first: int, gap: int, n: int) -> int:
    total, term = 0, first
    for _ in range(n):
        total += term
        term += gap
    return total


@require(lambda width, height: width >= 2 and height >= 2)
@ensure(lambda width, height, result: result == 2 * width + 2 * height - 4)
def count_border_cells(width: int, height: int) -> int:
    count = 0
    for y in range(height):
        for x in range(width):
            if x == 0 or y == 0 or x == width - 1 or y == height - 1:
                count += 1
    return count


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == n * n)
def count_pyramid_blocks(n: int) -> int:
    blocks, level = 0, 0
    while level < n:
        offset = -level
        while offset <= level:
            blocks += 1
            offset += 1
        level += 1
    return blocks


@ensure(lambda result: result == 20_000)
def ramp_up_and_hold() -> int:
    time = speed = 0
    while time < 90_000:
        if time < 10_000:
            speed += 2
        time += 1
    return speed


@ensure(lambda result: result == -2)
def count_down_by_seven() -> int:
    x = 10_000_002
    while x > 0:
        x -= 7
    return x


@ensure(lambda inputs, result: 0 <= result <= 2 * len(inputs))
def run_traffic_light(inputs: list[bool]) -> int:
    state = timer = elapsed = 0
    for is_pressed in inputs:
        if state == 0 and is_pressed:
            state, timer = 1, 3
        elif state == 1:
            timer -= 1
            elapsed += 2
            if timer == 0:
                state = 0
        assert 0 <= timer <= 3
    return elapsed


@require(lambda limit: limit >= 1)
@ensure(lambda limit, result: 1 <= result[0] <= limit and result[0] >= min(result[1] + 1, limit))
def back_off(limit: int, outcomes: list[bool]) -> tuple[int, int]:
    delay, failures = 1, 0
    for is_success in outcomes:
        if is_success:
            delay, failures = 1, 0
        else:
            delay, failures = min(2 * delay, limit), failures + 1
    return delay, failures


@ensure(lambda steps, result: result[0] - result[1] == result[2] and 0 <= result[2] <= 8)
def produce_and_consume(steps: list[int]) -> tuple[int, int, int]:
    produced, consumed, free = 0, 0, 8
    for step in steps:
        if step > 0 and free >= 2:
            produced += 2
            free -= 2
        elif produced > consumed:
            consumed += 1
            free += 1
    return produced, consumed, 8 - free


@require(lambda a, b: a >= 0 and b >= 0)
@ensure(lambda a, b, result: result == a + b)
def merge_counts(a: int, b: int, choices: list[bool]) -> int:
    i = j = written = 0
    while i < a and j < b:
        if written < len(choices) and choices[written]:
            i += 1
        else:
            j += 1
        written += 1
    while i < a:
        i += 1
        written += 1
    while j < b:
        j += 1
        written += 1
    return written


@require(lambda low, high, secret: low <= secret <= high)
@ensure(lambda secret, result: result == secret)
def guess_number(low: int, high: int, secret: int) -> int:
    while low < high:
        guess = low + (high - low + 1) // 2
        if guess > secret:
            high = guess - 1
        else:
            low = guess
    return low


@require(lambda n: n >= 0)
@ensure(lambda n, result: result[0] ** 2 + result[1] == n and 0 <= result[1] <= 2 * result[0])
def find_root_with_remainder(n: int) -> tuple[int, int]:
    root = 0
    while n > 2 * root:
        n -= 2 * root + 1
        root += 1
    return root, n


@require(lambda a, b: a >= 0 and b >= 0)
@ensure(lambda a, b, result: result == a * b)
def multiply_by_parity(a: int, b: int) -> int:
    scale, total = 1, 0
    while a != 0 and b != 0:
        if a % 2 == 0 and b % 2 == 0:
            a, b, scale = a // 2, b // 2, 4 * scale
        elif a % 2 == 1:
            a -= 1
            total += b * scale
        else:
            b -= 1
            total += a * scale
    return total


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == n % 4)
def rotate_direction(n: int) -> int:
    dx, dy = 1, 0
    for _ in range(n):
        dx, dy = -dy, dx
    if dx == 1:
        return 0
    return 1 if dy == 1 else 2 if dx == -1 else 3


@require(lambda n: n >= 0)
@ensure(lambda n, result: result == n - n // 7 * 2 - max(n % 7 - 5, 0))
def count_workdays(n: int) -> int:
    count = weekday = 0
    for _ in range(n):
        if weekday < 5:
            count += 1
        weekday = (weekday + 1) % 7
    return count


@require(lambda n: n >= 1)
@ensure(lambda n, result: result == n - 1)
def count_tournament_matches(n: int) -> int:
    matches = 0
    while n > 1:
        matches += n // 2
        n = (n + 1) // 2
    return matches


@require(lambda bottles: bottles >= 1)
@ensure(lambda bottles, result: result == bottles + (bottles - 1) // 2)
def exchange_bottles(bottles: int) -> int:
    drunk = empty = bottles
    while empty >= 3:
        refilled = empty // 3
        drunk += refilled
        empty = empty % 3 + refilled
    return drunk


@ensure(lambda x, y, result: result == max(abs(x), abs(y)))
def count_king_moves(x: int, y: int) -> int:
    x, y, moves = abs(x), abs(y), 0
    while x > 0 or y > 0:
        if x > 0:
            x -= 1
        if y > 0:
            y -= 1
        moves += 1
    return moves


@require(lambda total, chunk: total >= 0 and chunk >= 1)
@ensure(lambda total, result: result == total)
def copy_in_chunks(total: int, chunk: int) -> int:
    copied, remaining = 0, total
    while remaining:
        size = min(chunk, remaining)
        for _ in range(size):
            copied += 1
        remaining -= size
    return copied


@require(lambda n, target: n >= 0)
@ensure(lambda n, target, result: result == (0 <= target < n))
def scan_for_target(n: int, target: int) -> bool:
    is_found, i = False, 0
    while i < n and not is_found:
        is_found = i == target
        i += 1
    return is_found


@require(lambda n: n >= 1)
@ensure(lambda n, result: result == sum(1 for d in range(1, n + 1) if n % d == 0))
def count_divisors(n: int) -> int:
    count, divisor = 0, 1
    while divisor <= n:
        if n % divisor == 0:
            count += 1
        divisor += 1
    return count


@require(lambda period, n: period >= 1 and n >= 0)
@ensure(lambda period, result: 0 <= result <= period)
def bounce_between_walls(period: int, n: int) -> int:
    position, direction = 0, 1
    for _ in range(n):
        position += direction
        if position == 0 or position == period:
            direction = -direction
    return position


@require(lambda a, b: a >= b >= 0)
@ensure(lambda a, b, result: result == a * a - b * b)
def subtract_squares(a: int, b: int) -> int:
    total = 0
    for i in range(b, a):
        total += i + i + 1
    return total


@require(lambda n: n >= 0)
@ensure(
    lambda n, result: (
        result[0] + result[1] + result[2] == n and result[0] >= result[1] >= result[2] >= result[0] - 1
    )
)
def deal_cards(n: int) -> tuple[int, int, int]:
    first = second = third = turn = 0
    while n > 0:
        if turn == 0:
            first += 1
        elif turn == 1:
            second += 1
        else:
            third += 1
        turn = 0 if turn == 2 else turn + 1
        n -= 1
    return first, second, third


@require(lambda value, alignment: value >= 0 and alignment >= 1)
@ensure(lambda value, alignment, result: result % alignment == 0 and value <= result < value + alignment)
def align_up(value: int, alignment: int) -> int:
    aligned = 0
    while aligned < value:
        aligned += alignment
    return aligned
