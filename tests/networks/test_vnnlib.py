"""The VNN-LIB parser: compared with Z3's parser, on corrupted text, and at its limits."""

import random
import re
from fractions import Fraction

import pytest
import z3

from provenn.errors import InputError
from provenn.networks.formats.vnnlib import parse_property
from provenn.networks.verification import read_property
from tests.networks.properties import format_declarations, format_property

NAMES = ["X_0", "X_1", "Y_0", "Y_1"]
BOX = [(-2, 2)] * 2


def is_violation(prop, values):
    return any(
        all(lower <= x <= upper for lower, x, upper in zip(region.lower, values, region.upper, strict=False))
        and any(all(atom.is_satisfied(values, values) for atom in case) for case in region.cases)
        for region in prop.regions
    )


def generate_term(generator, depth):
    constant = generator.choice(["0", "1", "2", "0.5", "(- 1)", "(/ 3 2)"])
    if not depth or generator.random() < 0.6:
        return generator.choice([*NAMES, constant, constant])
    left, right = generate_term(generator, depth - 1), generate_term(generator, depth - 1)
    return generator.choice(
        [
            f"(+ {left} {right})",
            f"(- {left} {right} 1)",
            f"(- {left})",
            f"(* {constant} {left})",
            f"(/ {left} 2)",
        ]
    )


def generate_formula(generator, depth):
    if not depth or generator.random() < 0.2:
        terms = " ".join(generate_term(generator, 2) for _ in range(generator.choice([2, 2, 2, 3])))
        return f"({generator.choice(['<=', '>=', '<', '>', '='])} {terms})"
    left, right = generate_formula(generator, depth - 1), generate_formula(generator, depth - 1)
    return generator.choice(
        [
            f"(and {left}{right})",
            f"(or {left} {right})",
            f"(or {left} ; (and\n{right})",
            f"(not {left})",
            f"(=> {left} {right})",
        ]
    )


def test_random_formulas_match_z3_parser():
    generator, expected_results = random.Random(0), []
    for _ in range(120):
        text = format_property(
            BOX, generate_formula(generator, 3), generate_formula(generator, 1), output_count=2
        )
        prop, formula = parse_property(text), z3.And(z3.parse_smt2_string(text))
        for _ in range(12):
            values = [Fraction(generator.randint(-5, 5), 2) for _ in NAMES]
            pairs = [(z3.Real(name), z3.RealVal(value)) for name, value in zip(NAMES, values, strict=True)]
            expected_results.append(z3.is_true(z3.simplify(z3.substitute(formula, *pairs))))
            assert is_violation(prop, values) == expected_results[-1], (text, values)
    assert 100 < sum(expected_results) < len(expected_results) - 100


def test_corrupted_text_parses_or_raises_input_error():
    generator, outcomes = random.Random(1), set()
    extra_tokens = [
        "(",
        ")",
        "()",
        "1e999",
        "1e-999",
        "nan",
        "X_9",
        "-",
        "*",
        "/",
        "0",
        "and",
        "assert",
        ";",
        "\0",
        "\u0663",
    ]
    for _ in range(2000):
        tokens = re.findall(
            r"[()\n]|[^\s()]+", format_property(BOX, generate_formula(generator, 2), output_count=2)
        )
        for _ in range(generator.randint(1, 2)):
            index = generator.randrange(len(tokens))
            tokens[index : index + generator.randint(0, 1)] = generator.choices(
                extra_tokens + tokens, k=generator.randint(0, 1)
            )
        try:
            outcomes.add(type(parse_property(" ".join(tokens))).__name__)
        except InputError:
            outcomes.add("rejected")
    assert outcomes == {"Property", "rejected"}


def test_numbers_are_parsed_exactly():
    (region,) = parse_property(format_property([("-1E-1", "+.3"), ("(- 2.)", "(/ 1 3)")])).regions
    assert (region.lower, region.upper) == ([Fraction(-1, 10), -2], [Fraction(3, 10), Fraction(1, 3)])
    lower, upper = region.round_outward()
    assert lower[0] <= Fraction(-1, 10) and upper[0] > Fraction(3, 10) and upper[1] > Fraction(1, 3)


def test_read_property_accepts_bom_and_crlf_and_rejects_utf16(tmp_path):
    text = "; caf\u00e9\n" + format_property(BOX, "(<= Y_0 1) ; the goal\n")
    (tmp_path / "p").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert read_property(tmp_path / "p").regions[0].cases == parse_property(text).regions[0].cases
    (tmp_path / "p").write_text(text, encoding="utf-16")
    with pytest.raises(InputError, match="not UTF-8"):
        read_property(tmp_path / "p")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "X_0 is not declared"),
        (format_declarations(1, 1) + "(assert (<= X_0 1))", "X_0 has no lower bound"),
        (format_declarations(1, 1) + "(assert (or (<= 0 X_0 1) (>= X_0 5)))", "X_0 has no upper bound"),
        ("(declare-const X_1 Real)", "X_0 is not declared"),
        ("(declare-const speed Real)", "must be named"),
        ("(declare-const X_0 Int)", "Expected"),
        ("(vnnlib-version <2.0>)", "VNN-LIB 2"),
        (format_property(BOX, "(<= Y_7 0)"), "Y_7 is neither"),
        (format_property(BOX, "(<= Y_0 0,5)"), "0,5 is neither"),
        (format_property(BOX, "(<= (* X_0 Y_0) 0)"), "not linear"),
        (format_property(BOX, "(<= (/ Y_0 0) 0)"), "divides by zero"),
        (format_property(BOX, "(<= Y_0 0"), "missing"),
        (format_property(BOX, "(<= Y_0 0))"), r"Unmatched '\)'"),
        (format_property(BOX, "(<= Y_0 1e999)"), "too large"),
        (format_property(BOX, "(<= Y_0 (* 1e-999 1e-999))"), "digits"),
        (format_property(BOX, "(not " * 5000 + "true" + ")" * 5000), "nested parentheses: the limit is 100"),
        (format_property(BOX, *["(or (<= Y_0 0) (>= Y_0 1))"] * 40), "cases .* the limit is 100,000"),
    ],
    ids=lambda value: value[-24:],
)
def test_invalid_property_error_names_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_property(text)


QUERY = format_property(BOX, "(>= Y_0 0.5)")


@pytest.mark.parametrize(
    "suffix",
    [
        "(check-sat) (exit) (assert (<= X_0 0.1))",
        "(exit) (assert false) (check-sat)",
        "(exit) ) unbalanced ( | text",
        '(check-sat) (get-model) (get-value (X_0)) (echo "done") (check-sat)',
        "(set-info :source |) (assert false) (set-info :notes |)",
        '(set-info :source ") (assert false) (set-info :notes ")',
        '(set-info :source "a "") (assert false) (echo "" b")',
        '(set-info :source "a;b") ; an unmatched " or | in a comment',
        "(assert (<= |X_0| 2))",
    ],
)
def test_ignored_suffix_preserves_property(suffix):
    (actual,), (expected,) = parse_property(QUERY + suffix).regions, parse_property(QUERY).regions
    assert (actual.lower, actual.upper, actual.cases) == (expected.lower, expected.upper, expected.cases)


def test_exit_in_string_literal_is_ignored():
    assert parse_property(QUERY + '(set-info :notes ") (exit) (") (assert false)').regions == []


@pytest.mark.parametrize(
    ("suffix", "message"),
    [
        ("(check-sat) (assert false)", r"`assert` after \(check-sat\)"),
        ("(check-sat) (declare-const Y_1 Real)", r"`declare-const` after \(check-sat\)"),
        ("(push 1) (assert false) (pop 1)", r"Unsupported command \(push"),
        ("(pop 1)", r"Unsupported command \(pop"),
        ("(reset)", r"Unsupported command \(reset"),
        ("(reset-assertions)", r"Unsupported command \(reset-assertions"),
        ("(define-fun Y_1 () Real 0)", r"Unsupported command \(define-fun"),
        ("(check-sat-assuming (false))", r"Unsupported command \(check-sat-assuming"),
        ("(check-sat (assert false))", r"Unsupported command \(check-sat"),
        ("(exit 0)", r"Unsupported command \(exit"),
        ("(declare-fun X_0 () Real)", "X_0 is declared twice"),
        ("(assert (<= Y_1 0)) (declare-const Y_1 Real)", "Y_1 is neither a number nor a previously declared"),
        ("(assert (<= Y_0 |1|))", "neither a number"),
        ('(set-info :notes "unclosed)', 'closing " is missing'),
    ],
)
def test_script_commands_are_rejected_by_name(suffix, message):
    with pytest.raises(InputError, match=message):
        parse_property(QUERY + suffix)


def test_maximum_nesting_is_accepted():
    assert len(parse_property(format_property(BOX, "(=> true " * 97 + "(<= Y_0 0)" + ")" * 97)).regions) == 1
