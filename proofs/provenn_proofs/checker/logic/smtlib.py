"""Terms as SMT-LIB text, in each `FloatEncoding`."""

import re
import struct
from collections.abc import Iterable
from enum import StrEnum
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

from provenn_proofs.checker.logic.floats import INFINITE, ROUNDING, convert_to_real
from provenn_proofs.checker.logic.terms import (
    BOOL,
    FLOAT,
    INT,
    REAL,
    Number,
    Sort,
    Term,
    get_order,
    split_linear,
)
from provenn_proofs.checker.logic.triggers import select_triggers


class FloatEncoding(StrEnum):
    ABSTRACT = "ordered reals with unknown rounding"
    EXACT = "reals with no rounding, only to guess counterexamples"
    IEEE = "binary64, bit by bit"


MAX_INLINE_NUMERAL = 2**64
_ORDERED = f"""(define-fun inf () Real {INFINITE}.0)
(define-fun fle ((a Real) (b Real)) Bool (and (<= (- inf) a) (<= a b) (<= b inf)))
(define-fun flt ((a Real) (b Real)) Bool (and (<= (- inf) a) (< a b) (<= b inf)))
(define-fun feq ((a Real) (b Real)) Bool (and (<= (- inf) a) (= a b) (<= a inf)))
(define-fun isnan ((a Real)) Bool (not (and (<= (- inf) a) (<= a inf))))
(define-fun isfinite ((a Real)) Bool (and (< (- inf) a) (< a inf)))
(define-fun fneg ((a Real)) Real (- a))
(define-fun fabs ((a Real)) Real (ite (<= 0.0 a) a (- a)))
(define-fun exact ((a Real)) Real a)"""
_EXACT = {"fadd": "+", "fmul": "*", "fdiv": "/", "fround": "exact"}
_IEEE = {
    **{"fle": "fp.leq", "flt": "fp.lt", "feq": "fp.eq", "isnan": "fp.isNaN", "fneg": "fp.neg"},
    **{"fabs": "fp.abs", "exact": "fp.to_real", "fadd": "fp.add RNE", "fmul": "fp.mul RNE"},
    **{"fdiv": "fp.div RNE", "fsqrt": "fp.sqrt RNE", "fround": "(_ to_fp 11 53) RNE"},
}
_IEEE_PRELUDE = "(define-fun isfinite ((a Float64)) Bool (not (or (fp.isNaN a) (fp.isInfinite a))))"
_SORT_NAMES = {BOOL: "Bool", INT: "Int", REAL: "Real"}
_NATIVE = {FloatEncoding.ABSTRACT: {}, FloatEncoding.EXACT: _EXACT, FloatEncoding.IEEE: _IEEE}


class RenderedTerm(NamedTuple):
    formula: str
    declarations: dict[str, None]  # in the order that they must be read
    assertions: list[str]  # the equations of named subterms, and last `formula`
    is_nonlinear: bool


def render_term(term: Term, floats: FloatEncoding = FloatEncoding.ABSTRACT) -> RenderedTerm:
    if floats not in term.memo:
        printer = _Printer(floats)
        for free in sorted(term.variables, key=get_order):
            printer.declarations[f"(declare-fun {free.data} () {printer.format_sort(free.sort)})"] = None
        formula = printer.format_with_lets(term, inside=False)
        assertions = [*printer.equations, f"(assert {formula})"]
        term.memo[floats] = RenderedTerm(formula, printer.declarations, assertions, printer.is_nonlinear)
    text: RenderedTerm = term.memo[floats]
    return text


def compute_digest(term: Term) -> str:
    """Return a name for `term` that does not depend on which other terms have been built."""
    return _hash_text(render_term(term).formula)


def _hash_text(text: str) -> str:
    return blake2b(text.encode(), digest_size=16).hexdigest()


def format_script(assertions: Iterable[Term], floats: FloatEncoding = FloatEncoding.ABSTRACT) -> str:
    texts = [render_term(term, floats) for term in assertions]
    declarations = {line: None for text in texts for line in text.declarations}
    return "\n".join([*declarations, *{line: None for text in texts for line in text.assertions}])


def format_symbol_name(use: Term) -> str:
    """Return the name of `use` with its signature, since one name may have several signatures."""
    return _format_name(use.data.name, *[part.sort for part in use.args], use.sort)


@lru_cache(maxsize=4096)
def _format_name(name: str, *sorts: Sort) -> str:
    signature = "".join(sort.name[0].lower() for sort in sorts)
    return re.sub(r"[^!.0-9A-Z_a-z]", lambda match: f"%{ord(match[0]):x}%", f"{name}.{signature}")


@lru_cache(maxsize=256)
def _define_numeral(value: int) -> tuple[str, str]:
    name = f"numeral{_hash_text(hex(value))}"
    return name, f"(define-fun {name} () Real {value}.0)"


class _Printer:
    def __init__(self, floats: FloatEncoding) -> None:
        self.floats = floats
        self.declarations: dict[str, None] = {}
        self.equations: dict[str, None] = {}
        self.is_nonlinear = False

    def format_sort(self, sort: Sort) -> str:
        if sort is FLOAT:
            self.declarations[_IEEE_PRELUDE if self.floats is FloatEncoding.IEEE else _ORDERED] = None
            return "Float64" if self.floats is FloatEncoding.IEEE else "Real"
        return _SORT_NAMES[sort]

    def format_numeral(self, value: Number, sort: Sort) -> str:
        """Z3 parses a long numeral slowly, so each is defined once."""
        if value < 0:
            return f"(- {self.format_numeral(-value, sort)})"
        if sort is INT:
            return str(value)
        if value.denominator != 1:
            return f"(/ {' '.join(self.format_numeral(part, sort) for part in value.as_integer_ratio())})"
        if value <= MAX_INLINE_NUMERAL:
            return f"{value}.0"
        name, definition = _define_numeral(value.numerator)
        self.declarations[definition] = None
        return name

    def format_sum(self, parts: list[tuple[str, Number]], offset: Number, sort: Sort) -> str:
        texts = [
            text if weight == 1 else f"(* {self.format_numeral(weight, sort)} {text})"
            for text, weight in parts
        ]
        if offset or not texts:
            texts.append(self.format_numeral(offset, sort))
        return texts[0] if len(texts) == 1 else f"(+ {' '.join(texts)})"

    def format_with_lets(self, root: Term, inside: bool, with_lets: bool = True) -> str:
        """Return `root` with a `let` for each repeated subterm. `inside` is true under a quantifier."""
        visited, repeated, order = set[Term](), set[Term](), list[Term]()

        def visit(term: Term) -> None:
            visited.add(term)
            if term.args and term.op != "forall" and not (inside and _is_named(term)):
                for operand in _get_operands(term):
                    if operand in visited:
                        repeated.add(operand)
                    else:
                        visit(operand)
            order.append(term)

        visit(root)
        texts, lets = dict[Term, str](), list[str]()
        for term in order:
            text = self.name_subterm(term) if inside and _is_named(term) else self.format_node(term, texts)
            if with_lets and term.args and term in repeated:
                name = f"s{len(lets)}"
                lets.append(f"(let (({name} {text})) ")
                text = name
            texts[term] = text
        return "".join(lets) + texts[root] + ")" * len(lets)

    def name_subterm(self, term: Term) -> str:
        text, name = render_term(term, self.floats), f"named{compute_digest(term)}"
        self.declarations.update(text.declarations)
        self.declarations[f"(declare-fun {name} () Int)"] = None
        self.equations |= dict.fromkeys([*text.assertions[:-1], f"(assert (= {name} {text.formula}))"])
        self.is_nonlinear |= text.is_nonlinear
        return name

    def format_node(self, term: Term, texts: dict[Term, str]) -> str:
        op, sort = term.op, self.format_sort(term.sort)
        if op == "constant":
            return self.format_constant(term)
        if op == "variable":
            return str(term.data)
        if op == "forall":
            return self.format_quantifier(term)
        if op == "linear":
            parts, offset = split_linear(term)
            return self.format_sum([(texts[atom], weight) for atom, weight in parts], offset, term.sort)
        if op in ("<=0", "=0"):  # with positive terms on both sides, `a = b` stays an equation of two terms
            parts, offset = split_linear(term.args[0])
            weighted, kind = [(texts[atom], weight) for atom, weight in parts], term.args[0].sort
            left = self.format_sum(
                [(text, weight) for text, weight in weighted if weight > 0], max(offset, 0), kind
            )
            right = self.format_sum(
                [(text, -weight) for text, weight in weighted if weight < 0], max(-offset, 0), kind
            )
            return f"({op[:-1]} {left} {right})"
        if (
            op == "=" and term.args[0].sort is FLOAT and self.floats is FloatEncoding.IEEE
        ):  # the zeros are one value
            pair = " ".join(texts[arg] for arg in term.args)
            return f"(or (= {pair}) (fp.eq {pair}))"
        if op == "fdiv" and self.floats is FloatEncoding.IEEE:  # a zero divisor is +0.0, as in `constant`
            dividend, divisor = (texts[arg] for arg in term.args)
            return f"(fp.div RNE {dividend} (ite (fp.isZero {divisor}) (_ +zero 11 53) {divisor}))"
        head = _NATIVE[self.floats].get(op, op)
        self.is_nonlinear |= head in ("*", "/", "div", "mod") and not term.args[1].is_constant
        if op == "apply":
            head = format_symbol_name(term)
        if op == "apply" or head in ROUNDING:
            domain = " ".join([self.format_sort(arg.sort) for arg in term.args])
            self.declarations[f"(declare-fun {head} ({domain}) {sort})"] = None
        return f"({head} {' '.join([texts[arg] for arg in term.args])})" if term.args else head

    def format_constant(self, term: Term) -> str:
        if term.sort is BOOL:
            return "true" if term.data else "false"
        if term.sort is not FLOAT:
            return self.format_numeral(term.data, term.sort)
        if self.floats is FloatEncoding.IEEE:
            return f"((_ to_fp 11 53) #x{struct.pack('>d', term.data).hex()})"
        return self.format_numeral(convert_to_real(term.data), REAL)

    def format_quantifier(self, term: Term) -> str:
        binders = " ".join(
            f"({variable.data} {self.format_sort(variable.sort)})" for variable in term.args[1:]
        )
        body = self.format_with_lets(term.args[0], inside=True)
        groups, weight = term.memo.get("triggers") or select_triggers(term)
        texts = (
            [self.format_with_lets(part, inside=True, with_lets=False) for part in group] for group in groups
        )
        patterns = "".join(f" :pattern ({' '.join(parts)})" for parts in texts)
        return f"(forall ({binders}) (! {body}{patterns} :weight {weight}))"


def _is_named(term: Term) -> bool:
    return term.op == "ite" and term.sort is INT and not term.variables


def _get_operands(term: Term) -> tuple[Term, ...]:
    if term.op in ("<=0", "=0") and term.args[0].op == "linear":
        return term.args[0].args
    return term.args
