"""Draw programs with Hypothesis. Each value is drawn as source, so that a user can run the program."""

import math
import random
import re
import string
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import islice
from typing import Any

from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument
from hypothesis.lowlevel import many

from provenn_proofs.checker.refutation.search import domains
from provenn_proofs.checker.refutation.search.callees import RECEIVER_ROLES, Callee
from provenn_proofs.checker.refutation.search.constraints import (
    Constraint,
    Relation,
    Step,
    read_rules,
    select_constraints,
)
from provenn_proofs.checker.refutation.search.domains import Call, Domain
from provenn_proofs.checker.refutation.search.execution import Executor, Program, compile_source
from provenn_proofs.checker.refutation.search.literals import MAX_INTEGER, Literals
from provenn_proofs.checker.refutation.search.namespace import format_collection

MAX_ATTEMPTS = 6  # for one argument
MAX_PROGRAM_COST = 1500
STEPS_PER_COST = 150  # the unit of cost is one draw
MAX_LENGTH = 200
MAX_DEPTH = 8
MAX_METHOD_CALLS = 12
MAX_CANDIDATES = 100
SMALL_INTEGER = 10
_COMMON_CHARACTERS = "ab01 A-.,\n"
_CHARACTERS = string.printable + "éßİ٣²\0"
_COMMON_FLOATS = (0.0, 1.0, -1.0, 0.5, 2.0, 0.1, 3.0, -2.5, 10.0, 100.0)
_read_rules = lru_cache(maxsize=None)(read_rules)
_get_integers = lru_cache(maxsize=None)(st.integers)


class Rejected(Exception):
    """No attempt satisfied the preconditions."""


@cache
def _get_matches(pattern: re.Pattern[str]) -> st.SearchStrategy[str] | None:
    """An explicit alphabet is faster than all of Unicode, and gives readable counterexamples."""
    escaped_characters = re.findall(r"\\x([0-9a-f]{2})|\\u([0-9a-f]{4})", pattern.pattern, re.IGNORECASE)
    characters = (
        _CHARACTERS + pattern.pattern + "".join(chr(int("".join(item), 16)) for item in escaped_characters)
    )
    strategy = st.from_regex(pattern, fullmatch=True, alphabet="".join(sorted(set(characters))))
    try:
        strategy.validate()
    except InvalidArgument, NotImplementedError:
        return None
    return strategy


def _list_operands(constraints: list[Constraint], *relations: Relation) -> list[Any]:
    return [item.operand for item in constraints if not item.path and item.relation in relations]


def _compute_bounds(constraints: list[Constraint], low: int, high: int) -> tuple[int, int]:
    """Narrow the integer range from `low` to `high`. Contradictory constraints are ignored."""
    for item in constraints:
        if not item.path and type(item.operand) in (int, float) and abs(item.operand) < math.inf:
            floor, ceiling = math.floor(item.operand), math.ceil(item.operand)
            bounds = {
                Relation.AT_LEAST: (ceiling, high),
                Relation.ABOVE: (floor + 1, high),
                Relation.AT_MOST: (low, floor),
                Relation.BELOW: (low, ceiling - 1),
                Relation.EQUALS: (floor, floor),
            }.get(item.relation, (low, high))
            if max(low, bounds[0]) <= min(high, bounds[1]):
                low, high = max(low, bounds[0]), min(high, bounds[1])
    return low, high


def _is_member(value: object, domain: Domain) -> bool:
    """Return whether `value` is in `domain`, and simple enough for `Namespace.format_value`."""
    match domain:
        case domains.Scalar(scalar_type, None):
            return type(value) is scalar_type
        case domains.Choice(values):
            return any(type(value) is type(item) and value == item for item in values)
        case domains.Union(options):
            return any(_is_member(value, option) for option in options)
        case domains.Template(text, parts) if text.startswith("({") and type(value) is tuple:
            return len(value) == len(parts) and all(map(_is_member, value, parts, strict=True))
    return False


class ProgramGenerator:
    """Draws one program. With `is_large`, collections are longer and numbers may be huge."""

    def __init__(self, draw: st.DrawFn, executor: Executor, literals: Literals, is_large: bool) -> None:
        self._draw_strategy, self._executor, self._literals, self._is_large = (
            draw,
            executor,
            literals,
            is_large,
        )
        self._namespace = executor.namespace
        self._variables = dict(self._namespace.variables)
        self._setup = list[str]()
        self._scalars = dict[Domain, list[object]]()  # drawn so far, since bugs often need equal values
        self._has_guessed_type = False
        self.cost = 0.0

    def draw_program(self, calls: Sequence[Call]) -> Program:
        random.seed(0)
        index = self._draw_index(len(calls))
        arguments = self._draw_arguments(calls[index], {}, [], 0)
        return Program(index, arguments, tuple(self._setup), self._has_guessed_type)

    def _draw[T](self, strategy: st.SearchStrategy[T]) -> T:
        self.cost += 1
        if self.cost > MAX_PROGRAM_COST:
            raise Rejected
        return self._draw_strategy(strategy)

    def _draw_index(self, count: int) -> int:
        return self._draw(_get_integers(0, count - 1)) if count > 1 else 0

    def _choose[T](self, options: Sequence[T]) -> T:
        if not options:
            raise Rejected
        return options[self._draw_index(len(options))]

    def _run[T](self, function: Callable[..., T], *arguments: object) -> T:
        """Call `function`, which runs the user's code. Any exception rejects the attempt."""
        sandbox = self._executor.sandbox
        try:
            with sandbox.limit_call(self._executor.max_steps):
                return function(*arguments)
        except BaseException:
            raise Rejected from None
        finally:
            self.cost += 1 + sandbox.step_count / STEPS_PER_COST

    def _evaluate(self, source: str) -> object:
        return self._run(eval, compile_source(source, "eval"), self._variables)

    def _resolve_constraints(self, callee: Callee, name: str, values: dict[str, object]) -> list[Constraint]:
        constraints = []
        for rule in _read_rules(callee):
            if (
                rule.path[0] == name
                and all(key in values for key in rule.names)
                and (not rule.is_optional or self._draw_index(3) < 2)
            ):
                with suppress(Rejected):
                    operand = self._run(rule.compute_operand, *(values[key] for key in rule.names))
                    constraints.append(Constraint(rule.path[1:], rule.relation, operand))
        return constraints

    def _draw_arguments(
        self, call: Call, arguments: dict[str, str], outer_constraints: list[Constraint], depth: int
    ) -> dict[str, str]:
        """Complete `arguments`. `outer_constraints` are those on the object that `call` constructs."""
        callee = call.callee
        values = {
            name: value for name, value in callee.implicit_values.items() if name not in call.parameters
        }
        values |= {name: self._evaluate(source) for name, source in arguments.items()}
        if arguments and not self._run(callee.is_admitted, values):
            raise Rejected
        has_varargs = any(item.kind is item.VAR_POSITIONAL for item in callee.parameters)
        is_positional = True
        for parameter in callee.parameters:
            name, is_variadic = parameter.name, parameter.kind is parameter.VAR_POSITIONAL
            if name not in call.parameters:
                is_positional = False
            if name in arguments or name not in call.parameters:
                continue
            if not is_positional and (is_variadic or parameter.kind is parameter.POSITIONAL_ONLY):
                continue
            constraints = self._resolve_constraints(callee, name, values) + select_constraints(
                outer_constraints, name
            )
            if len(call.parameters) == 1:  # the object may be a wrapper of this argument
                constraints += outer_constraints
            may_be_omitted = parameter.default is not parameter.empty and not (
                parameter.kind is parameter.POSITIONAL_ONLY
                or (has_varargs and parameter.kind is not parameter.KEYWORD_ONLY)
            )
            for attempt in range(MAX_ATTEMPTS):
                statement_count = len(self._setup)
                try:
                    if may_be_omitted and attempt == 0 and self._draw_index(4) == 0:
                        source = None
                        new_values = {name: parameter.default} if name in callee.implicit_values else {}
                    else:
                        source = self._draw_argument(call, name, arguments, constraints, depth)
                        new_values = {} if is_variadic else {name: self._evaluate(source)}
                    if not callee.preconditions or self._run(callee.is_admitted, values | new_values):
                        break
                except Rejected:
                    if self.cost > MAX_PROGRAM_COST:
                        raise
                del self._setup[statement_count:]
            else:
                raise Rejected
            values |= new_values
            if source is not None:
                arguments[name] = source
        return arguments

    def _draw_argument(
        self, call: Call, name: str, arguments: dict[str, str], constraints: list[Constraint], depth: int
    ) -> str:
        """An argument of the target may equal an earlier one, and may be changed by calls of its methods."""
        domain = call.parameters[name]
        if depth > 0:
            return self._draw_source(domain, constraints, depth)
        twins = [source for other, source in arguments.items() if call.parameters[other] == domain]
        if twins and not isinstance(domain, domains.Scalar) and self._draw_index(6) == 5:
            return self._choose(twins)
        while isinstance(domain, domains.Union) and not _list_operands(constraints, Relation.IS_IN):
            domain = self._choose(domain.options)
        source = self._draw_source(domain, constraints, depth)
        if not isinstance(domain, domains.Instance) or not domain.methods:
            return source
        if call.callee.role in RECEIVER_ROLES and not arguments:
            name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", domain.cls.__name__).lower()
        other_names = [statement.partition(" = ")[0] for statement in self._setup]
        return self._draw_method_calls(
            domain, source, self._namespace.create_variable_name(name, *other_names)
        )

    def _draw_method_calls(self, instance: domains.Instance, source: str, variable: str) -> str:
        """Return `source`, or `variable` after adding the statements that construct and change it."""
        statements = [f"{variable} = {source}"]

        def run_statements(sources: list[str]) -> None:
            for statement in sources:
                self._run(exec, compile_source(statement, "exec"), self._variables)

        run_statements(statements)
        if type(self._variables[variable]) is not instance.cls:  # `__new__` returned another object
            return source
        with many(max_size=MAX_METHOD_CALLS, average_size=5 if self._is_large else 2) as iterations:
            for _ in iterations:
                method = self._choose(instance.methods)
                try:
                    arguments = self._draw_arguments(
                        method, {method.callee.parameters[0].name: variable}, [], 1
                    )
                except Rejected:
                    continue
                statement = f"{variable} = " * method.callee.returns_owner + method.callee.format_call(
                    self._namespace, arguments
                )
                try:
                    run_statements([statement])
                    if type(self._variables[variable]) is not instance.cls:
                        raise Rejected
                    statements.append(statement)
                except Rejected:  # the failed call may have changed the object
                    run_statements(statements)
        if len(statements) == 1:
            return source
        self._setup += statements
        return variable

    def _draw_source(self, domain: Domain, constraints: list[Constraint], depth: int) -> str:
        if depth > MAX_DEPTH:
            raise Rejected
        if constraints and (candidates := self._list_candidates(domain, constraints)):
            return self._namespace.format_value(self._choose(candidates))
        match domain:
            case domains.Scalar():
                return self._namespace.format_value(self._draw_scalar(domain, constraints))
            case domains.Choice(values):
                return self._namespace.format_value(self._choose(values))
            case domains.Union(options):
                return self._draw_source(self._choose(options), constraints, depth)
            case domains.Guessed(guess):
                self._has_guessed_type = True
                return self._draw_source(guess, constraints, depth)
            case domains.Collection(container, element):
                return format_collection(container, self._draw_elements(element, constraints, depth))
            case domains.Dictionary(key, value):
                keys = dict.fromkeys(self._draw_elements(key, constraints, depth))
                value_constraints = select_constraints(constraints, Step.VALUE)
                pairs = [f"{item}: {self._draw_source(value, value_constraints, depth + 1)}" for item in keys]
                return f"{{{', '.join(pairs)}}}"
            case domains.Template(text, [part]) if not text.startswith("({"):  # a conversion of `part`
                return text.format(self._draw_source(part, constraints, depth))
            case domains.Template(text, parts):
                return text.format(
                    *(
                        self._draw_source(part, self._select_item(constraints, index, len(parts)), depth + 1)
                        for index, part in enumerate(parts)
                    )
                )
            case domains.Array(text, element, ranks):
                shape = [self._choose((1, 2, 3, 2, 4, 0)) for _ in range(self._choose(ranks))]
                items = [self._draw_source(element, [], depth + 1) for _ in range(math.prod(shape))]
                return text.format(format_collection(list, items), ", ".join(map(str, shape)))
            case domains.Instance(_, constructors):
                constructor = self._choose(
                    constructors[:1] * 2 + constructors if constructors[1:] else constructors
                )
                if isinstance(constructor, domains.Template):
                    return self._draw_source(constructor, constraints, depth)
                arguments = self._draw_arguments(constructor, {}, constraints, depth + 1)
                return constructor.callee.format_call(self._namespace, arguments)

    def _list_candidates(self, domain: Domain, constraints: list[Constraint]) -> list[object]:
        """Return the members of `domain` that an `==` or an `in` of the preconditions lists."""
        candidates = _list_operands(constraints, Relation.EQUALS)
        for container in _list_operands(constraints, Relation.IS_IN):
            if isinstance(container, set | frozenset):
                candidates += sorted((item for item in container if _is_member(item, domain)), key=repr)
            elif isinstance(container, list | tuple | str | dict | type({}.keys())):
                candidates += islice(container, MAX_CANDIDATES)
        return [value for value in candidates if _is_member(value, domain)]

    @staticmethod
    def _select_item(constraints: list[Constraint], index: int, length: int) -> list[Constraint]:
        own_constraints = select_constraints(constraints, index) + select_constraints(
            constraints, index - length
        )
        if _list_operands(own_constraints, Relation.MATCHES, Relation.EQUALS):  # such as a header line
            return own_constraints
        return own_constraints + select_constraints(constraints, Step.ELEMENT)

    def _draw_elements(self, element: Domain, constraints: list[Constraint], depth: int) -> list[str]:
        low, high = _compute_bounds(select_constraints(constraints, Step.LENGTH), 0, MAX_LENGTH)
        required_sources = [
            self._namespace.format_value(value)
            for value in _list_operands(constraints, Relation.CONTAINS)
            if _is_member(value, element)
        ]
        length, sources = low if low == high else -MAX_LENGTH, list[str]()  # if fixed, `[-1]` has an index
        low, high = max(low - len(required_sources), 0), max(high - len(required_sources), 0)
        # Rows of equal length and sorted lists are common preconditions, and are rare by chance.
        is_regular = high > 1 and self._draw_index(3) == 2
        if is_regular and not isinstance(element, domains.Choice | domains.Instance):
            row_length = self._choose((1, 2, 3, 4))
            constraints = [*constraints, Constraint((Step.ELEMENT, Step.LENGTH), Relation.EQUALS, row_length)]
        average_size = low + (5 if self._is_large else 2) / (1 + depth * depth / 2)
        with many(
            min_size=low, max_size=high, average_size=min(average_size, (low + high) / 2)
        ) as iterations:
            for _ in iterations:
                item_constraints = self._select_item(constraints, len(sources), length)
                sources.append(self._draw_source(element, item_constraints, depth + 1))
        for source in required_sources:
            sources.insert(len(sources) - self._draw_index(len(sources) + 1), source)
        if is_regular and element in (domains.INTEGER, domains.FLOAT):
            sources.sort(key=lambda source: float(source.removeprefix("float('").removesuffix("')")))
        return sources

    def _draw_scalar(self, domain: domains.Scalar, constraints: list[Constraint]) -> object:
        """In each generator, mode 0 is the one toward which Hypothesis minimizes."""
        mode, previous_values = self._draw_index(12), self._scalars.setdefault(domain, [])
        value: object
        if mode == 11 and previous_values and not constraints:
            return self._choose(previous_values)
        if domain.type is int:
            value = self._draw_integer(
                mode, *_compute_bounds(constraints, *domain.bounds or (-MAX_INTEGER, MAX_INTEGER))
            )
        elif domain.type is float:
            value = self._draw_float(mode, constraints)
        elif domain.type is str:
            value = self._draw_string(mode, constraints)
        else:
            low, high = _compute_bounds(select_constraints(constraints, Step.LENGTH), 0, MAX_LENGTH)
            value = self._draw(st.binary(min_size=low, max_size=high))
        previous_values.append(value)
        return value

    def _draw_integer(self, mode: int, low: int, high: int) -> int:
        def draw_near(center: int, radius: int) -> int:
            center = min(max(center, low), high)
            return self._draw(_get_integers(max(center - radius, low), min(center + radius, high)))

        if mode in (5, 6) and self._literals.integers:
            value = self._choose(self._literals.integers)
            if self._is_large or abs(value) <= 1000:
                return draw_near(value, 1)
        if mode == 7 and (limits := [limit for limit in (low, high) if abs(limit) < MAX_INTEGER]):
            return draw_near(limits[-1], 1)
        if mode == 10 and self._is_large:
            return draw_near(0, MAX_INTEGER)
        if mode in (8, 9):
            return draw_near(0, 1000 if self._is_large else 100)
        return draw_near(0, 3 if mode in (3, 4) else SMALL_INTEGER)

    def _draw_float(self, mode: int, constraints: list[Constraint]) -> float:
        lows, highs = (
            [
                float(value)
                for value in _list_operands(constraints, *relations)
                if type(value) in (int, float) and abs(value) < 1e300
            ]
            for relations in ((Relation.AT_LEAST, Relation.ABOVE), (Relation.AT_MOST, Relation.BELOW))
        )
        low, high = max(lows, default=-math.inf), min(highs, default=math.inf)
        if mode == 10 and self._is_large:
            return self._draw(st.floats())
        if mode == 9 and self._is_large:
            return self._choose((math.nan, math.inf, -math.inf, -0.0))
        if mode in (5, 6) and (numbers := [*lows, *highs, *self._literals.floats, *self._literals.integers]):
            return float(self._choose(numbers))
        if mode < 5 and (numbers := [value for value in _COMMON_FLOATS if low <= value <= high]):
            return self._choose(numbers)
        if lows and highs:
            return low + (high - low) * self._draw_index(101) / 100
        offset = self._draw(_get_integers(-1000, 1000)) / 10
        return low + abs(offset) if lows else high - abs(offset) if highs else offset

    def _draw_match(self, pattern: re.Pattern[str]) -> str:
        text = "" if (strategy := _get_matches(pattern)) is None else self._draw(strategy)
        self.cost += len(text)
        return text

    def _draw_string(self, mode: int, constraints: list[Constraint]) -> str:
        literals = self._literals
        if patterns := [
            item for item in _list_operands(constraints, Relation.MATCHES) if isinstance(item.pattern, str)
        ]:
            text = self._draw_match(patterns[0] if mode < 9 else self._choose(patterns))
            if mode in (7, 8):  # `match` ignores a suffix, `search` also a prefix, and `$` a final newline
                affix = "\n" if mode == 7 else self._choose(_COMMON_CHARACTERS)
                candidates = [item for item in (text + affix, affix + text) if patterns[0].search(item)]
                text = self._choose(candidates or [text])
            return text
        low, high = _compute_bounds(select_constraints(constraints, Step.LENGTH), 0, MAX_LENGTH)
        characters = self._list_candidates(domains.STRING, select_constraints(constraints, Step.ELEMENT))
        tokens: Sequence[Any] = characters or (_CHARACTERS if mode in (3, 4) else _COMMON_CHARACTERS)
        if not characters:
            if mode in (5, 6) and (words := [word for word in literals.strings if low <= len(word) <= high]):
                return self._choose(words)
            if mode in (7, 8) and literals.patterns:
                lines = range(1 if mode == 7 else self._choose((2, 3)))
                return "\n".join(self._draw_match(self._choose(literals.patterns)) for _ in lines)
            if mode in (2, 9, 10) and literals.strings:
                words = (
                    literals.strings if high == MAX_LENGTH else list(dict.fromkeys("".join(literals.strings)))
                )
                tokens = words if mode == 2 else [*words, *"a01"]
        parts = [part for part in _list_operands(constraints, Relation.CONTAINS) if type(part) is str]
        average_size = min(low + (5 if self._is_large else 2), (low + high) / 2)
        with many(min_size=low, max_size=high, average_size=average_size) as iterations:
            drawn_parts = [self._choose(tokens) for _ in iterations]
        for part in parts:
            drawn_parts.insert(self._draw_index(len(drawn_parts) + 1), part)
        return "".join(drawn_parts)
