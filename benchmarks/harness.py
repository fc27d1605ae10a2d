"""Timing, tables and options that the benchmarks share."""

import argparse
import gc
import math
import os
import platform
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version


@dataclass(frozen=True)
class Timing[T]:
    seconds: float
    result: T


def measure_call[T](call: Callable[[], T]) -> Timing[T]:
    """Measure the wall-clock time of one `call()`."""
    start_time = time.perf_counter()
    result = call()
    return Timing(time.perf_counter() - start_time, result)


def measure_interleaved[T](
    calls: Mapping[str, Callable[[], T]], round_count: int = 5, max_seconds: float = 0.6
) -> dict[str, Timing[T]]:
    """Return the minimum time and the first result of each of `calls`. Warm up JIT compilation first.

    The calls run round-robin, so that system load affects them equally. Each runs `round_count` times, or
    until its total time reaches `max_seconds`.
    """
    durations: dict[str, list[float]] = {name: [] for name in calls}
    results: dict[str, T] = {}
    for _ in range(round_count):
        for name, call in calls.items():
            if sum(durations[name]) < max_seconds:
                gc.freeze()  # excludes the traversal of the other calls' results from this call's time
                timing = measure_call(call)
                durations[name].append(timing.seconds)
                results.setdefault(name, timing.result)
                del timing
    gc.unfreeze()
    return {name: Timing(min(durations[name]), results[name]) for name in calls}


def format_duration(seconds: float) -> str:
    """Format `seconds` with three significant digits and a unit."""
    for unit, unit_seconds in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= unit_seconds * 0.9995:
            return f"{seconds / unit_seconds:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def summarize_ratios(ratios: Iterable[float]) -> str:
    """Format the geometric mean and the minimum of the speed `ratios`."""
    values = list(ratios)
    mean = statistics.geometric_mean(values) if values else math.nan
    return f"Geometric mean {mean:.2f}x, worst {min(values, default=math.nan):.2f}x."


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, flushing each row as `rows` yields it."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def print_machine(*packages: str) -> None:
    """Print the hardware, the load average, and the versions of Python and `packages`."""
    versions = "".join(f", {name} {version(name)}" for name in packages)
    load = f", load average {os.getloadavg()[0]:.1f}" if hasattr(os, "getloadavg") else ""
    print(f"{platform.machine()}, {os.cpu_count()} cores{load}; Python {platform.python_version()}{versions}")


def create_parser(description: str | None, sections: Iterable[str] = ()) -> argparse.ArgumentParser:
    """Create a parser with `--quick` and a positional choice among `sections`, which defaults to all."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="use smaller inputs")
    names = list(sections)

    def validate_section(name: str) -> str:
        if name not in names:
            raise argparse.ArgumentTypeError(f"unknown section {name!r}; choose from {', '.join(names)}")
        return name

    if names:
        parser.add_argument(
            "sections", nargs="*", type=validate_section, default=names, help=", ".join(names)
        )
    return parser
