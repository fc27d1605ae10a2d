"""Parses VNN-LIB 1: linear comparisons of X_i and Y_j, combined with `and`, `or` and `not`.

The official VNN-LIB library now reads only version 2, and its last release for version 1 rounds decimals to
floats. This parser keeps every number exact.
"""

import itertools
import math
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from fractions import Fraction

from provenn import limits
from provenn.errors import InputError
from provenn.networks.property import Atom, Case, Property, Region
from provenn.networks.validation import validate_limit

type Expression = str | list[Expression]
LinearTerm = dict[int, Fraction]  # the coefficient of each variable, and the constant at _CONSTANT_KEY
Cases = list[list[Atom]]

_CONSTANT_KEY = -1
_ONE, _ZERO = Fraction(1), Fraction(0)
_MAX_MAGNITUDE = 10**300
_MAX_DENOMINATOR = 10**limits.MAX_NUMBER_DIGITS
# A comment, a string literal, a quoted symbol, a symbol, or one character (parenthesis or unclosed quote).
_TOKEN = re.compile(r""";[^\r\n]*|(?:"[^"]*")++|\|[^|]*\||[^\s()";|]+|\S""")
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")
_VARIABLE = re.compile(r"([XY])_(0|[1-9][0-9]{0,6})")
# Commands that leave the declarations and assertions unchanged.
_IGNORED_COMMANDS = ("echo", "get-info", "get-model", "get-value", "set-info", "set-logic", "set-option")
_NEGATED_OPERATORS = {"<=": ">", "<": ">=", ">=": "<", ">": "<=", "=": "distinct", "distinct": "="}


def parse_property(text: str) -> Property:
    """Parse `text`, an SMT-LIB script with a single query. The script ends at `(exit)`."""
    declared_names: set[str] = set()
    assertions: list[tuple[Expression, list[str]]] = []  # each with the names declared since the previous one
    new_names: list[str] = []
    has_query = False
    for command in _parse_expressions(text):
        match command:
            case ["exit"]:
                break
            case ["check-sat"]:
                has_query = True
            case ["assert" | "declare-const" | "declare-fun" as command_name, *_] if has_query:
                raise InputError(
                    f"The command `{command_name}` after (check-sat) starts a second query."
                    " A property must have exactly one."
                )
            case ["declare-const", str(name), "Real"] | ["declare-fun", str(name), [], "Real"]:
                if not _VARIABLE.fullmatch(name):
                    raise InputError(
                        f"Variables must be named X_0, X_1, ... and Y_0, Y_1, ...,"
                        f" not {_format_expression(name)}."
                    )
                if name in declared_names:
                    raise InputError(f"{name} is declared twice.")
                declared_names.add(name)
                new_names.append(name)
            case ["assert", formula]:
                assertions.append((formula, new_names))
                new_names = []
            case ["vnnlib-version" | "declare-network", *_]:
                raise InputError(
                    "The property is in VNN-LIB 2 format. Only version 1, with X_i and Y_j, is supported."
                )
            case [str(command_name), *_] if command_name in _IGNORED_COMMANDS:
                pass
            case _:
                raise InputError(
                    f"Unsupported command {_format_expression(command)}."
                    " Expected (declare-const NAME Real) or (assert ...)."
                )
    input_count = sum(name[0] == "X" for name in declared_names)
    names = [f"X_{i}" for i in range(input_count)] + [
        f"Y_{j}" for j in range(len(declared_names) - input_count)
    ]
    if missing_names := [name for name in names or ["X_0"] if name not in declared_names]:
        raise InputError(f"{missing_names[0]} is not declared.")
    indices = {name: index for index, name in enumerate(names)}
    parser, subformulas = _FormulaParser(), []
    for formula, new_names in assertions:
        for name in new_names:
            parser.declare_variable(name, indices[name])
        subformulas.append(parser.parse_formula(formula, is_negated=False))
    common_atoms = [atom for subformula in subformulas if len(subformula) == 1 for atom in subformula[0]]
    choices = _build_conjunction([subformula for subformula in subformulas if len(subformula) != 1])
    return Property(input_count, len(names) - input_count, _build_regions(input_count, common_atoms, choices))


def _parse_expressions(text: str) -> Iterator[Expression]:
    """Yield each top-level expression of `text` when it is complete, so text after `(exit)` is not parsed."""
    stack: list[list[Expression]] = []
    expression: Expression = "the start"
    for token in _TOKEN.findall(text):
        if token == "(":
            validate_limit(len(stack) + 1, limits.MAX_PROPERTY_NESTING, "nested parentheses")
            stack.append([])
            continue
        if token == ")":
            if not stack:
                raise InputError(f"Unmatched ')' after {_format_expression(expression)}.")
            expression = stack.pop()
        elif token[0] == ";":
            continue
        elif token in ('"', "|"):
            raise InputError(f"The closing {token} is missing after {_format_expression(expression)}.")
        elif token[0] == "|" and _VARIABLE.fullmatch(token[1:-1]):
            expression = token[1:-1]
        else:
            expression = token
        if stack:
            stack[-1].append(expression)
        else:
            yield expression
    if stack:
        raise InputError(f"A ')' is missing in {_format_expression([*stack[0], *stack[1:2]])}.")


def _format_expression(expression: Expression) -> str:
    text = (
        expression
        if isinstance(expression, str)
        else f"({' '.join(map(_format_expression, expression[:6]))})"
    )
    return text if len(text) <= 60 else text[:57] + "..."


class _FormulaParser:
    def __init__(self) -> None:
        self._terms: dict[str, LinearTerm] = {}

    def declare_variable(self, name: str, index: int) -> None:
        self._terms[name] = {index: _ONE}

    def parse_formula(self, formula: Expression, is_negated: bool) -> Cases:
        """Return the disjunctive normal form of `formula`, or of its negation if `is_negated`."""
        match formula:
            case "true" | "false":
                return [[]] if (formula == "true") != is_negated else []
            case ["not", operand]:
                return self.parse_formula(operand, not is_negated)
            case ["=>", premise, conclusion]:
                return self.parse_formula(["or", ["not", premise], conclusion], is_negated)
            case ["and" | "or" as operator, *operands] if operands:
                subformulas: Iterable[Cases] = (
                    self.parse_formula(operand, is_negated) for operand in operands
                )
                return (
                    _build_conjunction(subformulas)
                    if (operator == "and") != is_negated
                    else _build_disjunction(subformulas)
                )
            case [str(operator), left, right] if operator in _NEGATED_OPERATORS:
                return _parse_comparison(
                    _NEGATED_OPERATORS[operator] if is_negated else operator,
                    self.parse_term(left),
                    self.parse_term(right),
                )
            case [str(operator), *operands] if (
                operator in _NEGATED_OPERATORS and operator != "distinct" and len(operands) > 2
            ):
                return self.parse_formula(
                    ["and", *([operator, first, second] for first, second in itertools.pairwise(operands))],
                    is_negated,
                )
        raise InputError(
            f"Expected a comparison or `and`, `or`, `not`, `=>`, but found {_format_expression(formula)}."
        )

    def parse_term(self, expression: Expression) -> LinearTerm:
        match expression:
            case str(token):
                if token not in self._terms:
                    self._terms[token] = {_CONSTANT_KEY: _parse_number(token)}
                return self._terms[token]
            case ["+", *operands] if operands:
                return _sum_terms(map(self.parse_term, operands), [])
            case ["-", operand]:
                return _sum_terms([], [self.parse_term(operand)])
            case ["-", first, *operands]:
                return _sum_terms([self.parse_term(first)], map(self.parse_term, operands))
            case ["*" | "/" as token, first, *operands] if operands:
                product = self.parse_term(first)
                for factor in map(self.parse_term, operands):
                    if token == "*" and product.keys() == {_CONSTANT_KEY}:
                        product, factor = factor, product
                    if factor.keys() != {_CONSTANT_KEY}:
                        raise InputError(f"The term {_format_expression(expression)} is not linear.")
                    if token == "/" and not factor[_CONSTANT_KEY]:
                        raise InputError(f"The term {_format_expression(expression)} divides by zero.")
                    multiplier = factor[_CONSTANT_KEY] if token == "*" else 1 / factor[_CONSTANT_KEY]
                    product = {
                        variable: _validate_number(coefficient * multiplier)
                        for variable, coefficient in product.items()
                    }
                return product
        raise InputError(f"Expected a linear term, not {_format_expression(expression)}.")


def _parse_number(token: str) -> Fraction:
    validate_limit(len(token), limits.MAX_NUMBER_DIGITS, "characters in one token")
    if not _NUMBER.fullmatch(token):
        raise InputError(
            f"{_format_expression(token)} is neither a number nor a previously declared variable."
        )
    return _validate_number(Fraction(Decimal(token)))


def _validate_number(number: Fraction) -> Fraction:
    if number.denominator >= _MAX_DENOMINATOR:
        raise InputError(f"Too many digits in a denominator: the limit is {limits.MAX_NUMBER_DIGITS:,}.")
    if abs(number.numerator) > _MAX_MAGNITUDE * number.denominator:
        raise InputError("A number in the property is too large: the limit on its magnitude is 1e300.")
    return number


def _sum_terms(addends: Iterable[LinearTerm], subtrahends: Iterable[LinearTerm]) -> LinearTerm:
    total: LinearTerm = {}
    for sign, terms in ((1, addends), (-1, subtrahends)):
        for term in terms:
            for variable, coefficient in term.items():
                signed_coefficient = coefficient if sign > 0 else -coefficient
                total[variable] = (
                    _validate_number(total[variable] + signed_coefficient)
                    if variable in total
                    else signed_coefficient
                )
    return total


def _parse_comparison(operator: str, left: LinearTerm, right: LinearTerm) -> Cases:
    if operator == "=":
        return _build_conjunction(
            [_parse_comparison("<=", left, right), _parse_comparison(">=", left, right)]
        )
    if operator == "distinct":
        return _parse_comparison("<", left, right) + _parse_comparison(">", left, right)
    difference = _sum_terms([left], [right]) if operator[0] == "<" else _sum_terms([right], [left])
    constant = difference.pop(_CONSTANT_KEY, _ZERO)
    atom = Atom(tuple(sorted(term for term in difference.items() if term[1])), constant, "=" not in operator)
    if atom.terms:
        return [[atom]]
    return [[]] if atom.is_satisfied([], []) else []


def _build_disjunction(subformulas: Iterable[Cases]) -> Cases:
    cases: Cases = []
    comparison_count = 0
    for subformula in subformulas:
        cases += subformula
        comparison_count += sum(map(len, subformula))
        _validate_case_counts(len(cases), comparison_count)
    return cases


def _build_conjunction(subformulas: Iterable[Cases]) -> Cases:
    common_atoms: list[Atom] = []
    choices = []
    case_count, comparison_count = 1, 0
    for subformula in subformulas:
        case_count, comparison_count = (
            case_count * len(subformula),
            comparison_count * len(subformula) + case_count * sum(map(len, subformula)),
        )
        _validate_case_counts(case_count, comparison_count)
        if len(subformula) == 1:
            common_atoms += subformula[0]
        else:
            choices.append(subformula)
    return [list(itertools.chain(common_atoms, *combination)) for combination in itertools.product(*choices)]


def _validate_case_counts(case_count: int, comparison_count: int) -> None:
    validate_limit(case_count, limits.MAX_PROPERTY_CASES, "cases in disjunctive normal form")
    validate_limit(
        comparison_count, limits.MAX_PROPERTY_COMPARISONS, "comparisons in disjunctive normal form"
    )


InputBounds = dict[tuple[int, bool], Fraction]  # keyed by (input index, is upper bound)


def _extract_input_bounds(input_count: int, atoms: list[Atom]) -> tuple[InputBounds, list[Atom]]:
    """Return the tightest input bounds among `atoms`, and the atoms that those bounds do not capture."""
    input_bounds: InputBounds = {}
    remaining_atoms = []
    for atom in atoms:
        variable, coefficient = atom.terms[0]
        is_input_bound = atom.is_input_bound(input_count)
        if is_input_bound:
            bound = (
                atom.constant
                if coefficient == -1
                else -atom.constant
                if coefficient == 1
                else _validate_number(-atom.constant / coefficient)
            )
            key = variable, coefficient.numerator > 0
            input_bounds[key] = (
                (min if key[1] else max)(input_bounds[key], bound) if key in input_bounds else bound
            )
        if atom.is_strict or not is_input_bound:
            remaining_atoms.append(atom)
    return input_bounds, remaining_atoms


def _build_regions(input_count: int, common_atoms: list[Atom], choices: Cases) -> list[Region]:
    """Group the conjunctions of `common_atoms` with each of `choices` by input box, omitting empty boxes."""
    common_bounds, common_remaining_atoms = _extract_input_bounds(input_count, common_atoms)
    groups: dict[frozenset[tuple[tuple[int, bool], Fraction]], list[Case]] = {}
    _validate_case_counts(len(choices), len(choices) * len(common_remaining_atoms))
    for choice in choices:
        input_bounds, remaining_atoms = _extract_input_bounds(input_count, choice)
        groups.setdefault(frozenset(input_bounds.items()), []).append(
            tuple(dict.fromkeys(common_remaining_atoms + remaining_atoms))
        )
    _validate_case_counts(len(groups), len(groups) * input_count)
    regions = []
    for group_bounds, cases in groups.items():
        lower = [common_bounds.get((i, False), -math.inf) for i in range(input_count)]
        upper = [common_bounds.get((i, True), math.inf) for i in range(input_count)]
        for (i, is_upper), bound in group_bounds:
            (upper if is_upper else lower)[i] = min(upper[i], bound) if is_upper else max(lower[i], bound)
        if any(lower_bound > upper_bound for lower_bound, upper_bound in zip(lower, upper, strict=True)):
            continue
        for side, bounds in (("lower", lower), ("upper", upper)):
            if unbounded_inputs := [i for i, bound in enumerate(bounds) if isinstance(bound, float)]:
                raise InputError(
                    f"X_{unbounded_inputs[0]} has no {side} bound."
                    " Every input needs a lower and an upper bound in every case."
                )
        # With the bounds swapped, `is_satisfied` returns whether any value satisfies a strict bound.
        cases = [
            case
            for case in cases
            if all(atom.is_satisfied(upper, lower) for atom in case if atom.is_input_bound(input_count))
        ]
        if cases:
            regions.append(Region(lower, upper, cases))
    return regions
