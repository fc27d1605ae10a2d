"""The IR as text."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from provenn_proofs.checker.ir import statements as ir
from provenn_proofs.checker.ir.expressions import Field, Type
from provenn_proofs.checker.logic.terms import FALSE, INT, Number, Term, not_, split_linear

_INFIX = {"and": "and", "or": "or", "=": "==", "*": "*", "/": "/", "div": "//", "mod": "%", "power": "**"}
_COMPARISONS = {"<=0": ("<=", ">"), "=0": ("==", "!=")}
_STRICTNESS_SWAPS = {"<=": "<", ">": ">="}  # `a + 1 <= b` is `a < b`
_COMPOUND = frozenset({*_INFIX, *_COMPARISONS, "linear", "not", "ite", "choose"})


def format_procedure(procedure: ir.Procedure) -> str:
    """Return the text of `procedure`, and then that of each procedure that it calls."""
    printer = _Printer([procedure])
    return "\n\n".join("\n".join(printer.format_procedure(procedure)) for procedure in printer.procedures)


def format_statement(statement: ir.Statement) -> str:
    """Return the first line of `statement`."""
    return next(_Printer([]).format_statement(statement))


def format_type(value_type: Type) -> str:
    name = "ref" if value_type.is_reference else "nat" if value_type.is_length else str(value_type.sort)
    return f"{'[int]' * value_type.arity}{name}{value_type.bits or ''}"


class _Printer:
    def __init__(self, procedures: list[ir.Procedure]) -> None:
        self.procedures = procedures
        self._names: dict[object, str] = {}
        self._name_counts = Counter[str]()
        self._exited_blocks: set[ir.Block] = set()

    def _get_name(self, owner: object, stem: str) -> str:
        """Return `stem` for its first owner, and `stem#2`, `stem#3`, ... for the others."""
        if owner not in self._names:
            self._name_counts[stem] += 1
            self._names[owner] = stem if self._name_counts[stem] == 1 else f"{stem}#{self._name_counts[stem]}"
        return self._names[owner]

    def _format_term(self, term: Term) -> str:
        operand = self._format_operand
        match term.op, term.args:
            case "variable", _:
                return self._get_name(term, str(term.data.name))
            case "constant", _:
                return str(term.data)
            case "select", (mapping, *indices):
                return f"{operand(mapping)}[{self._format_terms(indices)}]"
            case "linear", _:
                return self._format_sum(zip(term.args, term.data[0], strict=True), term.data[1])
            case "<=0" | "=0", (difference,):
                return self._format_comparison(difference, _COMPARISONS[term.op][0])
            case "not", (inner,) if inner.op in _COMPARISONS:
                return self._format_comparison(inner.args[0], _COMPARISONS[inner.op][1])
            case "not", (inner,):
                return f"not {operand(inner)}"
            case "ite" | "choose", (test, if_true, if_false):
                return f"{operand(if_true)} if {operand(test)} else {operand(if_false)}"
            case name, arguments if name in _INFIX:
                return f" {_INFIX[name]} ".join(map(operand, arguments))
        return f"{term.data.name if term.op == 'apply' else term.op}({self._format_terms(term.args)})"

    def _format_operand(self, term: Term) -> str:
        return f"({self._format_term(term)})" if term.op in _COMPOUND else self._format_term(term)

    def _format_terms(self, terms: Iterable[Term]) -> str:
        return ", ".join(map(self._format_term, terms))

    def _format_sum(self, weighted: Iterable[tuple[Term, Number]], offset: Number) -> str:
        parts = sorted(
            (
                weight < 0,
                self._format_operand(term)
                if abs(weight) == 1
                else f"{abs(weight)} * {self._format_operand(term)}",
            )
            for term, weight in weighted
        )
        parts += [(offset < 0, str(abs(offset)))] if offset or not parts else []
        text = " ".join(f"{'-' if is_negative else '+'} {part}" for is_negative, part in parts)
        return text[2:] if text[0] == "+" else f"-{text[2:]}"

    def _format_comparison(self, difference: Term, symbol: str) -> str:
        """Move the negative parts of `difference` to the right side."""
        weighted, offset = split_linear(difference)
        parts = list(weighted)
        if difference.sort is INT and offset == 1 and symbol in _STRICTNESS_SWAPS:
            offset, symbol = 0, _STRICTNESS_SWAPS[symbol]
        left = self._format_sum([(term, weight) for term, weight in parts if weight > 0], max(offset, 0))
        right = self._format_sum([(term, -weight) for term, weight in parts if weight < 0], max(-offset, 0))
        return f"{left} {symbol} {right}"

    def _format_location(self, heap_field: Field, reference: Term, indices: Sequence[Term]) -> str:
        subscript = f"[{self._format_terms(indices)}]" if indices else ""
        return f"{self._format_operand(reference)}->{heap_field.name}{subscript}"

    def _format_declarations(self, variables: Sequence[Term]) -> str:
        return ", ".join(
            f"{self._format_term(variable)}: {format_type(variable.data.type)}" for variable in variables
        )

    def format_procedure(self, procedure: ir.Procedure) -> Iterator[str]:
        body = [*procedure.prologue, *procedure.body]
        self._exited_blocks.update(
            statement.block for statement in ir.walk_statements(body) if isinstance(statement, ir.Exit)
        )
        parameters, results = map(self._format_declarations, (procedure.parameters, procedure.results))
        yield from self._format_suite(
            f"procedure {self._get_name(procedure, procedure.name)}({parameters}) -> ({results})", body
        )

    def _format_suite(self, header: str, body: Sequence[ir.Statement]) -> Iterator[str]:
        yield f"{header}:"
        lines = [line for statement in body for line in self.format_statement(statement)]
        yield from (f"    {line}" for line in lines or ["pass"])

    def format_statement(self, statement: ir.Statement) -> Iterator[str]:
        term, terms, suite = self._format_term, self._format_terms, self._format_suite
        match statement:
            case ir.If(condition, if_true, if_false):
                if if_false and not if_true:
                    condition, if_true, if_false = not_(condition), if_false, if_true
                yield from suite(f"if {term(condition)}", if_true)
                yield from suite("else", if_false) if if_false else ()
            case ir.Block(body, results):
                if statement in self._exited_blocks or not self.procedures:
                    yield from suite(
                        self._get_name(statement, "block") + (f" -> ({terms(results)})" if results else ""),
                        body,
                    )
                else:
                    yield from (line for statement in body for line in self.format_statement(statement))
            case ir.Loop(invariants, body):
                yield from suite("loop head", invariants) if invariants else ()
                yield from suite("loop", body)
            case ir.Try(body, exception, handler):
                yield from suite("try", body)
                yield from suite(f"catch {exception.__name__}", handler)
            case ir.Candidate(description, body):
                yield from suite(f"candidate {description}", body)
            case ir.ForAll(target, index, start, stop, body, condition):
                header = f"{term(target)} := forall {term(index)} in range({terms([start, stop])})"
                yield from suite(header, body) if body else [f"{header}:"]
                yield f"    yield {term(condition)}"
            case ir.Tabulate(targets, index, length, body, values):
                header = f"{terms(targets)} := tabulate {term(index)} in range({term(length)})"
                yield from suite(header, body) if body else [f"{header}:"]
                yield f"    yield {terms(values)}"
            case _:
                yield self._format_simple_statement(statement)

    def _format_simple_statement(self, statement: ir.Statement) -> str:
        term, terms = self._format_term, self._format_terms
        match statement:
            case ir.Assign(targets, values):
                return f"{terms(targets)} := {terms(values)}" if targets else "pass"
            case ir.DefineMap(target, indices, value):
                return f"{term(target)} := lambda {terms(indices)}: {term(value)}"
            case ir.Havoc(targets):
                return f"havoc {terms(targets)}"
            case ir.Split(target, value):
                return f"{term(target)} := split {term(value)}"
            case ir.Allocate(target):
                return f"{term(target)} := new"
            case ir.Load(target, heap_field, reference, indices):
                return f"{term(target)} := {self._format_location(heap_field, reference, indices)}"
            case ir.Store(heap_field, reference, indices, value):
                return f"{self._format_location(heap_field, reference, indices)} := {term(value)}"
            case ir.HavocField(heap_field):
                return f"havoc *->{heap_field.name}"
            case ir.Assume(condition, source):
                return f"assume {term(condition)}  # {source.name.lower().replace('_', ' ')}"
            case ir.Assert(condition, origin):
                return f"assert {term(condition)}  # {origin.description}"
            case ir.RaiseUnless(condition, exception):
                return f"raise {exception.__name__}" + (
                    "" if condition is FALSE else f" unless {term(condition)}"
                )
            case ir.Exit(block):
                return f"exit {self._get_name(block, 'block')}"
            case ir.Invariant(condition):
                return f"invariant {term(condition)}"
            case ir.Decreases(conditions):
                options = (f"{name}: {term(condition)}" for name, condition in conditions.items())
                return f"decreases {'; '.join(options)}"
            case ir.Fold(operation, targets, length, operands):
                return f"{terms(targets)} := {operation}({terms([length, *operands])})"
            case ir.Call(procedure, arguments, targets, _, is_checked):
                self.procedures += [] if procedure in self.procedures else [procedure]
                name = self._get_name(procedure, procedure.name)
                call = f"{'call' if is_checked else 'unchecked call'} {name}({terms(arguments)})"
                return f"{terms(targets)} := {call}" if targets else call
        raise TypeError(f"statement is a {type(statement).__name__}, which is not an IR statement")
