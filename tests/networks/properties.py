"""Generates VNN-LIB text for the tests."""

from decimal import Decimal


def format_declarations(input_count, output_count):
    names = [f"X_{i}" for i in range(input_count)] + [f"Y_{j}" for j in range(output_count)]
    return "".join(f"(declare-const {name} Real)\n" for name in names)


def format_exact_decimal(number):
    return number if isinstance(number, str) else f"{Decimal(float(number)):f}"


def format_property(box, *assertions, output_count=1):
    input_bounds = [
        f"(and (>= X_{i} {format_exact_decimal(lower)}) (<= X_{i} {format_exact_decimal(upper)}))"
        for i, (lower, upper) in enumerate(box)
    ]
    return format_declarations(len(box), output_count) + "".join(
        f"(assert {assertion})\n" for assertion in [*input_bounds, *assertions]
    )
