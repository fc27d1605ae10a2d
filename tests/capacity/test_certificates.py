"""Certified bounds against the definition of rank, and the checker on invalid and stored certificates."""

import json
import random
import sys
from dataclasses import replace
from fractions import Fraction
from itertools import product
from pathlib import Path

import pytest

from provenn import capacity, debug
from provenn.capacity import (
    Architecture,
    Certificate,
    certify_capacity,
    check_certificate,
    linear_algebra,
    search,
)
from provenn.capacity.arithmetic import PRIMES
from provenn.capacity.certificate import Diagonal, Minor
from provenn.capacity.probability import parse_finite_set
from provenn.errors import InputError
from provenn_spec import circuits as spec

STORED_DIRECTORY = Path(__file__).parents[1] / "stored" / "capacity"
SHAPES = [(1, 3, 3), (2, 2, 3), (1, 2, 2, 2), (2, 3, 2, 3), (1, 2, 3, 2), (1, 2, 2, 2, 2), (1, 1, 2, 3, 2)]
WEIGHT_SETS = [[0, 1], [-1, 0, 1, 1, 2], [0.1, 0.2, -0.3], [Fraction(1, 3), 2, 5, 0], [PRIMES[0], 1, 2, 3]]


def compute_expected_rank(widths, weights, shared=False, output=0):
    tensor = capacity.tensors(capacity.deep_model(widths, weights, shared))[output]
    return spec.compute_rank(capacity.matricize(tensor).tolist())


def round_trip_json(certificate):
    return Certificate.from_dict(json.loads(json.dumps(certificate.to_dict())))


@pytest.mark.parametrize("max_explicit_rows", [0, 64])
@pytest.mark.parametrize("widths", SHAPES)
def test_bound_equals_rank(widths, max_explicit_rows, monkeypatch):
    monkeypatch.setattr(search, "_MAX_EXPLICIT_MINOR_ROWS", max_explicit_rows)
    rng, ranks = random.Random(str(widths)), set()
    for values, shared, _ in product(WEIGHT_SETS, (False, True), range(4)):
        weights = rng.choices(values, k=Architecture(widths, shared).weight_count)
        output = rng.randrange(widths[0])
        certificate = certify_capacity(widths, weights, shared=shared, output=output)
        assert (
            certificate.bound == compute_expected_rank(widths, weights, shared, output)
            and certificate.is_rank
        )
        assert round_trip_json(certificate) == certificate and check_certificate(round_trip_json(certificate))
        ranks.add(certificate.bound)
    assert len(ranks) >= 3


@pytest.mark.parametrize("output_weights", [[3, 5], [0, 5]])
def test_minor_equals_isabelle_polynomial(output_weights):
    weights = output_weights + capacity.draw_weights([1, 2, 2, 2], "-50..50")[2:]
    expected = spec.compute_determinant(capacity.submatrix([1, 2, 2, 2], weights).tolist())
    assert certify_capacity([1, 2, 2, 2], weights).minor == capacity.polynomial([1, 2, 2, 2], weights)
    assert capacity.polynomial([1, 2, 2, 2], weights) == expected != 0


def test_witness_for_large_model_does_not_require_flint(monkeypatch):
    monkeypatch.setitem(sys.modules, "flint", None)
    certificate = certify_capacity([1, 4, 4, 4, 4, 4, 3, 5])
    assert (certificate.bound, certificate.minor, len(certificate.blocks)) == (3**32, 1, 32)
    assert check_certificate(round_trip_json(certificate))


def test_diagonal_form_certifies_up_to_size_limit():
    widths = [1, 2, 2, 2, 2, 2, 2]
    certificate = certify_capacity(widths, capacity.draw_weights(widths, "float32"))
    assert certificate.bound == 2**16 and check_certificate(certificate)
    for larger_widths, message in (
        ([1, 2, 2, 2, 2, 3, 2], "65,536 rows"),
        ([*widths, 2], "4,294,967,296 rows"),
    ):
        with pytest.raises(InputError, match=message):
            certify_capacity(larger_widths, capacity.draw_weights(larger_widths))


def test_subprocess_elimination_returns_rank(monkeypatch):
    monkeypatch.setattr(linear_algebra, "_MAX_IN_PROCESS_ENTRIES", 100)
    assert certify_capacity([1, 2, 5, 4], capacity.draw_weights([1, 2, 5, 4])).bound == 16


def replace_first_block(certificate, **changes):
    return replace(certificate, blocks=(replace(certificate.blocks[0], **changes), *certificate.blocks[1:]))


CORRUPTIONS = {
    "product of the blocks": lambda certificate: replace(certificate, bound=5),
    "stated value": lambda certificate: replace(certificate, minor=2),
    "minor is zero": lambda certificate: replace(certificate, weights=(*certificate.weights[:-1], 0)),
    "is 7, not 1": lambda certificate: replace(certificate, weights=(*certificate.weights[:-1], 7)),
    "2 Kronecker factors, not 3": lambda certificate: replace(
        certificate, bound=8, blocks=certificate.blocks + certificate.blocks[:1]
    ),
    "takes 26 weights": lambda certificate: replace(certificate, weights=certificate.weights[1:]),
    "output must be": lambda certificate: replace(certificate, output=-1),
    "Block 0: its minor is zero": lambda certificate: replace(
        replace_first_block(certificate, rows=(0, 1, 1), columns=(0, 1, 1)), bound=6
    ),
    "outside the matrix": lambda certificate: replace(
        replace_first_block(certificate, rows=(0, 1, 2), columns=(0, 1, 2)), bound=6
    ),
    "not square": lambda certificate: replace(replace_first_block(certificate, rows=(0, 1, 1)), bound=6),
    "modulus": lambda certificate: replace_first_block(certificate, modulus=6),
}


@pytest.mark.parametrize("message", CORRUPTIONS)
def test_checker_rejects_corrupted_certificate(message):
    result = check_certificate(CORRUPTIONS[message](certify_capacity([1, 2, 2, 2])))
    assert not result and message in result.reason


def test_checker_accepts_diagonal_claim_only_for_exact_rank():
    rng, accepted_count = random.Random(1), 0
    for _ in range(300):
        widths = rng.choice([(1, 2, 2, 2), (1, 2, 3, 2), (1, 2, 2, 3)])
        weights = tuple(rng.choices([0, 1, 2, 3, -1], k=Architecture(widths).weight_count))
        bases = tuple(tuple(rng.sample(range(widths[-1]), 2)) for _ in range(4))
        for rank in range(1, 10):
            claims = (Diagonal(bases, rank, PRIMES[0]),)
            if check_certificate(Certificate(Architecture(widths), 0, weights, rank, claims, None)):
                assert rank == compute_expected_rank(widths, weights)
                accepted_count += 1
    assert accepted_count > 10


@pytest.mark.parametrize(("name", "bound", "block_class"), [("minor", 4, Minor), ("diagonal", 256, Diagonal)])
def test_released_certificate_loads_and_checks(name, bound, block_class, tmp_path):
    path = STORED_DIRECTORY / f"{name}.json"  # written by commit 3c4f49d
    certificate = Certificate.load(path)
    assert certificate.bound == bound and isinstance(certificate.blocks[0], block_class)
    assert check_certificate(certificate)
    assert not check_certificate(replace(certificate, weights=(*certificate.weights[:-6], *[0] * 6)))
    widths, shared = certificate.architecture.widths, certificate.architecture.shared
    certify_capacity(widths, certificate.weights, shared=shared, output=certificate.output).save(
        tmp_path / "new.json"
    )
    assert (tmp_path / "new.json").read_text() == path.read_text()


def test_fuzzed_certificate_is_rejected_or_sound():
    rng = random.Random(2)
    text = json.dumps(certify_capacity([1, 2, 2, 2], capacity.draw_weights([1, 2, 2, 2], "1..9")).to_dict())
    invalid_values = [None, -1, 0, 3, 10**40, 1.5, True, "x", "1/0", [], [[]], {}, [1, [2]], {"bases": 1}]
    for _ in range(500):
        container = data = json.loads(text)
        key = rng.choice(list(data))
        while isinstance(child := container[key], list | dict) and rng.random() < 0.7:
            container, key = (
                child,
                rng.choice(list(child) if isinstance(child, dict) else range(len(child))),
            )
        container[key] = rng.choice(invalid_values)
        try:
            certificate = Certificate.from_dict(data)
        except InputError:
            continue
        if check_certificate(certificate):
            assert certificate.bound <= compute_expected_rank(
                certificate.architecture.widths, certificate.weights
            )


def test_failure_probability_bounds_observed_rate():
    widths, weights = [1, 2, 2, 2], capacity.draw_weights([1, 2, 2, 2], "int8")
    doubled_value = capacity.polynomial(widths, [2 * weight for weight in weights])
    assert doubled_value == 2 ** Architecture(widths).degree * capacity.polynomial(widths, weights) != 0
    assert capacity.failure_probability(widths, "1..100") == Fraction(28, 100)
    assert capacity.failure_probability(widths, "0..1") == 1
    draws = [capacity.draw_weights([1, 2, 2], "-9..9", seed) for seed in range(300)]
    failure_count = sum(certify_capacity([1, 2, 2], draw).bound < 2 for draw in draws)
    assert 0 < failure_count / 300 < capacity.failure_probability([1, 2, 2], "-9..9")


@pytest.mark.parametrize(
    ("name", "size", "max_value"), [("float16", 63_487, 65504), ("bfloat16", 65_279, 255 << 120)]
)
def test_float_set_enumerates_distinct_finite_values(name, size, max_value):
    finite_set = parse_finite_set(name)
    elements = set(map(finite_set.get_element, range(finite_set.size)))
    assert (len(elements), finite_set.size, min(elements), max(elements)) == (
        size,
        size,
        -max_value,
        max_value,
    )


def test_constant_weights_have_rank_one():
    widths = [1, 2, 2, 2, 2, 2, 2, 2]
    with debug.at_level(1):
        assert certify_capacity(widths, [1] * Architecture(widths).weight_count).bound == 1
