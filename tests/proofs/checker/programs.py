"""Seeded generators of typed programs over the provable subset, and of their arguments."""

import math
import random
import re
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from tests.proofs.checker.grammars import (
    KERNEL_GRAMMAR,
    PARAMETERS,
    PYTHON_FEATURES,
    PYTHON_GRAMMAR,
    PYTHON_LOCALS,
)

NONTERMINAL = re.compile(r"<(\w+)>")


def split_forms(text):
    return [form.strip(" ") for form in text.split(";")]


class Program(NamedTuple):
    seed: int
    name: str
    source: str


class ProgramGenerator:
    def __init__(self, rng, grammar, disabled_symbols=frozenset()):
        self.rng, self.grammar, self.disabled_symbols = rng, grammar, disabled_symbols
        self.loop_depth, self.forms = 0, {}

    def list_forms(self, symbol):
        """Return the enabled forms of `symbol` that end the recursion, and the others."""
        if symbol not in self.forms:
            groups = [split_forms(group) for group in self.grammar[symbol].split("||")]
            enabled = [
                [form for form in group if self.disabled_symbols.isdisjoint(NONTERMINAL.findall(form))]
                for group in groups
            ]
            self.forms[symbol] = enabled[0], enabled[-1] or enabled[0]
        return self.forms[symbol]

    def expand_symbol(self, symbol, depth):
        if symbol in ("block", "loop"):
            return self.generate_block(depth, symbol == "loop").replace("\n", "\n    ")
        is_recursive = depth > 0 and self.rng.random() < (0.45 if symbol == "statement" else 0.7)
        form = self.rng.choice(self.list_forms(symbol)[is_recursive])

        def expand_match(match):
            if symbol == "statement" and match[1] not in ("block", "loop"):
                return self.expand_symbol(match[1], self.rng.randint(1, 2))
            return self.expand_symbol(match[1], depth - (symbol != "result"))

        return NONTERMINAL.sub(expand_match, form)

    def generate_block(self, depth, is_loop=False):
        self.loop_depth += is_loop
        lines = [self.expand_symbol("statement", depth) for _ in range(self.rng.randint(1, 2))]
        if self.loop_depth and self.rng.random() < 0.3:
            jump = f"if {self.expand_symbol('bool', 1)}:\n    {self.rng.choice(['break', 'continue'])}"
            lines.insert(self.rng.randint(0, len(lines)), jump)
        self.loop_depth -= is_loop
        return "".join(f"\n{line}" for line in lines)

    def generate_function(self, name, initial_values, required_parameters=()):
        body = self.generate_block(2)
        assigned = [
            each for each in ("a", "b", "c", "p", "x", "zs", "table") if each in list_identifiers(body)
        ]
        body += f"\nreturn {', '.join([self.expand_symbol('result', 2), *assigned])}"
        for variable, forms in initial_values.items():
            if variable in list_identifiers(body):
                body = f"\n{self.rng.choice(split_forms(forms))}{body}"
        identifiers = list_identifiers(body).union(required_parameters)
        parameters = ", ".join(f"{each}: {hint}" for each, hint in PARAMETERS.items() if each in identifiers)
        return f"def {name}({parameters}):{body.replace('\n', '\n    ')}\n"


def list_identifiers(source):
    return set(re.findall(r"\w+", source))


def generate_program(seed):
    rng, name = random.Random(seed), f"program_{seed}"
    enabled_symbols = " ".join(rng.sample(PYTHON_FEATURES, rng.randint(1, 3))).split()
    disabled_symbols = set(" ".join(PYTHON_FEATURES).split()).difference(enabled_symbols)
    generator = ProgramGenerator(rng, PYTHON_GRAMMAR, disabled_symbols)
    return Program(seed, name, generator.generate_function(name, PYTHON_LOCALS))


def generate_kernel(seed):
    generator, name = ProgramGenerator(random.Random(seed), KERNEL_GRAMMAR), f"kernel_{seed}"
    return Program(seed, name, generator.generate_function(name, {"c": PYTHON_LOCALS["c"]}, ["us"]))


EDGE_INTEGERS = [2**31 - 1, -(2**31), 2**53 + 1, 2**63 - 1, -(2**63)]
HUGE_INTEGERS = [2**64, -(2**64), 2**1024]
EDGE_FLOATS = [math.nan, math.inf, -math.inf, -0.0, 1e308, 5e-324, 2.0**53, 2.0**63]


def generate_arguments(rng, module, parameter_names, is_compiled):
    """Return an argument for each name. A list may alias another, a row, or `module.TABLE`."""
    integer_lists, grids, vectors = [module.TABLE], [], []

    def draw_integer():
        return rng.choice(EDGE_INTEGERS) if rng.random() < 0.03 else rng.randint(-3, 5)

    def draw_float():
        return rng.choice(
            EDGE_FLOATS if rng.random() < 0.15 else [0.0, 1.0, 2.0, -1.5, 0.1, 3.0, rng.random()]
        )

    def draw_list(draw_item):
        return [draw_item() for _ in range(rng.choice([0, 1, 2, 2, 3, 3, 3, 4, 4, 5]))]

    def draw_shared(pool, value):
        pool.append(rng.choice(pool) if pool and rng.random() < 0.25 else value)
        return pool[-1]

    def draw_integer_list():
        return draw_shared(integer_lists, draw_list(draw_integer))

    def draw_vector():
        return draw_shared(vectors, np.array(draw_list(draw_float), np.float64))

    def draw_matrix():
        shape = rng.choice([0, 2, 3, 4]), rng.choice([1, 2, 3, 4])
        return np.array([draw_float() for _ in range(math.prod(shape))], np.float64).reshape(shape)

    draws = {
        "int": lambda: (
            rng.choice(HUGE_INTEGERS) if not is_compiled and rng.random() < 0.02 else draw_integer()
        ),
        "bool": lambda: rng.random() < 0.5,
        "float": draw_float,
        "Fraction": lambda: Fraction(rng.randint(-7, 7), rng.randint(1, 4)),
        "list[int]": draw_integer_list,
        "list[float]": lambda: draw_list(draw_float),
        "list[int | None]": lambda: rng.choice([draw_integer_list(), [None, *draw_list(draw_integer)]]),
        **dict.fromkeys(
            ["list[list[int]]", "list[Sequence[int]]"],
            lambda: draw_shared(grids, draw_list(draw_integer_list)),
        ),
        "int | None": lambda: rng.choice([None, draw_integer()]),
        "int | float": lambda: rng.choice([draw_integer(), draw_float()]),
        "list[int] | None": lambda: rng.choice([None, draw_integer_list()]),
        "Sequence[int]": lambda: rng.choice([draw_integer_list(), tuple(draw_list(draw_integer))]),
        "tuple[int, float]": lambda: (draw_integer(), draw_float()),
        "Point": lambda: module.Point(draw_integer(), draw_float()),
        "tuple[int, ...]": lambda: tuple(draw_list(draw_integer)),
        "list[tuple[int, int]]": lambda: draw_list(lambda: (rng.randint(0, 2), draw_integer())),
        "Int32s": lambda: np.array(draw_list(draw_integer)).clip(-(2**31), 2**31 - 1).astype(np.int32),
        "Bools": lambda: np.array(draw_list(lambda: rng.random() < 0.5), np.bool_),
        **dict.fromkeys(["NDArray[np.float64]", "Floats"], draw_vector),
        **dict.fromkeys(["NDArray[np.int64]", "Ints"], lambda: np.array(draw_list(draw_integer), np.int64)),
        **dict.fromkeys([PARAMETERS["matrix"], "FloatRows"], draw_matrix),
    }
    return [draws[PARAMETERS[name]]() for name in parameter_names]
