"""Capacity certificates against FLINT on the full tensor: python -m benchmarks.capacity [--quick]."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import flint
import numpy as np

from benchmarks.harness import (
    create_parser,
    format_duration,
    measure_call,
    measure_interleaved,
    print_machine,
    print_table,
)
from provenn import capacity, limits
from provenn.capacity.arithmetic import PRIMES, Ring
from provenn.capacity.sizes import format_count

# The kind of weights, the widths, and the expected rank.
QUICK_CASES = [
    ("witness", [1, 2, 2, 2], 4),
    ("witness", [1, 2, 2, 2, 2, 2, 2, 2], 2**32),
    ("witness", [1, 10, 10, 10, 10, 10, 10, 10], 10**32),
    ("random", [1, 2, 2, 2, 2, 2], 256),
    ("random", [1, 5, 5, 5, 5], 625),
    ("random", [1, 5, 5, 7, 5], 625),
    ("random", [1, 2, 2, 2, 2, 2, 2], 2**16),
]
ALL_CASES = [
    *QUICK_CASES,
    ("random", [1, 8, 8, 8, 8], 4096),
    ("random", [1, 8, 8, 12, 8], 4096),
    ("one leaf of rank 7", [1, 8, 8, 12, 8], 3584),
    ("random", [1, 8, 8, 8, 8, 8], 8**8),
]


def generate_weights(kind, widths):
    if kind == "witness":
        return None
    weights = np.random.default_rng(0).normal(size=capacity.Architecture(widths).weight_count)
    if kind != "random":
        last_leaf = weights[-widths[-2] * widths[-1] :].reshape(widths[-2:])
        last_leaf[:, 0] = last_leaf[:, 1]
    return weights


def compute_full_tensor_rank(widths, weights):
    """Compute the baseline: Gaussian elimination on the full tensor, modulo the same prime."""
    ring = Ring(PRIMES[0])
    circuit = capacity.deep_model(widths, capacity.witness(widths) if weights is None else weights)
    matrix = capacity.matricize(capacity.tensors(circuit, ring)[0])
    return flint.nmod_mat(*matrix.shape, matrix.ravel().tolist(), ring.modulus).rank()


def run_capacity_command(widths, weights):
    with TemporaryDirectory() as directory:
        arguments = [sys.executable, "-m", "provenn_cli", "capacity", ",".join(map(str, widths)), "--json"]
        if weights is not None:
            np.save(Path(directory, "weights.npy"), weights)
            arguments += ["--weights", str(Path(directory, "weights.npy"))]
        return json.loads(subprocess.check_output(arguments))["shallow_width_lower_bound"]


def measure_case(kind, widths, expected_rank):
    weights = generate_weights(kind, widths)
    calls = {"provenn": partial(capacity.certify_capacity, widths, weights)}
    if widths[-1] ** capacity.Architecture(widths).n_half <= limits.MAX_MATRIX_ROWS:
        calls["direct"] = partial(compute_full_tensor_rank, widths, weights)
    timings = measure_interleaved(calls)
    certify_timing, baseline_timing = timings["provenn"], timings.get("direct")
    check_timing = measure_call(partial(capacity.check_certificate, certify_timing.result))
    command_timing = measure_call(partial(run_capacity_command, widths, weights))
    bounds = {
        certify_timing.result.bound,
        command_timing.result,
        baseline_timing.result if baseline_timing else expected_rank,
    }
    if not check_timing.result or bounds != {expected_rank}:
        sys.exit(
            f"For widths={widths}, expected rank {expected_rank}, but got {bounds} and {check_timing.result}."
        )
    durations = [format_duration(timing.seconds) for timing in (certify_timing, check_timing, command_timing)]
    baseline_columns = (
        [format_duration(baseline_timing.seconds), f"{baseline_timing.seconds / certify_timing.seconds:.3g}"]
        if baseline_timing
        else ["too large", ""]
    )
    return [",".join(map(str, widths)), kind, format_count(expected_rank), *durations, *baseline_columns]


def main():
    cases = QUICK_CASES if create_parser(__doc__).parse_args().quick else ALL_CASES
    print_machine("numpy", "python-flint")
    header = ["Widths", "Weights", "Bound", "Certify", "Check", "Command", "Full tensor", "Times faster"]
    print_table("Capacity certificates", header, (measure_case(*case) for case in cases))


if __name__ == "__main__":
    main()
