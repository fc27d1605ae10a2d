"""The value of an IR expression in a symbolic state."""

from collections.abc import Callable, Hashable, Mapping
from operator import itemgetter

from provenn_proofs.checker.ir.expressions import POWER, power
from provenn_proofs.checker.logic import terms as t
from provenn_proofs.checker.logic.terms import TRUE, Term
from provenn_proofs.checker.vcgen.heap import Map
from provenn_proofs.checker.vcgen.state import State

type Variables = Mapping[Term, Term | Map]


class ValueCache(dict[Term, tuple[Callable[[Variables], Hashable], dict[Hashable, Term]]]):
    """For each expression: a function that reads its variables, and its value for each result of that."""

    def __missing__(self, expression: Term) -> tuple[Callable[[Variables], Hashable], dict[Hashable, Term]]:
        entry = self[expression] = itemgetter(*expression.variables), dict[Hashable, Term]()
        return entry


class Evaluation:
    """One evaluation. A value enters `shared_cache` only if no path condition was consulted for it."""

    __slots__ = ("_cache", "_decision_count", "_is_implied", "_shared_cache", "_state", "_values")

    def __init__(
        self,
        state: State,
        values: Variables,
        shared_cache: ValueCache,
        is_implied: Callable[[Term, State], bool],
    ) -> None:
        self._state, self._values, self._shared_cache, self._is_implied = (
            state,
            values,
            shared_cache,
            is_implied,
        )
        self._cache: dict[Term, Term] = {}
        self._decision_count = 0

    def evaluate(self, node: Term) -> Term:
        if node.op == "variable":
            value = self._values[node]
            assert isinstance(value, Term)
            return value
        if not node.variables:
            return node
        if (result := self._cache.get(node)) is not None:
            self._decision_count += 1
            return result
        read_variables, results = self._shared_cache[node]
        try:
            key = read_variables(self._values)
        except KeyError:  # a variable that only an untaken alternative reads may be unassigned
            key, self._decision_count = None, self._decision_count + 1
        if (result := results.get(key)) is None:
            decision_count = self._decision_count
            result = self._apply_operator(node)
            if key is not None and decision_count == self._decision_count:
                results[key] = result
            else:
                self._cache[node] = result
        return result

    def _apply_operator(self, node: Term) -> Term:
        if node.op == "select":
            mapping = self._values[node.args[0]]
            assert isinstance(mapping, Map)
            return mapping(*[self.evaluate(index) for index in node.args[1:]])
        if node.op in ("ite", "choose"):
            if (test := self._evaluate_test(node)).is_constant:
                return self.evaluate(node.args[1 if test.data else 2])
            return t.ite(test, self.evaluate(node.args[1]), self.evaluate(node.args[2]))
        operands = [self.evaluate(operand) for operand in node.args]
        if node.op == "identical":
            is_boxed = operands[0].op == "apply" and operands[0].data.boxed
            return t.constant(operands[0] is operands[1] and is_boxed)
        if node.op == "power":
            return t.apply(POWER, *operands) if (value := power(*operands)).op == "power" else value
        return t.rebuild_term(node, operands)

    def _evaluate_test(self, conditional: Term) -> Term:
        if (test := self.evaluate(conditional.args[0])).is_constant:
            return test
        state, values = self._state, self._values
        self._decision_count += 1
        # Inside a map, a test that mentions no index is evaluated once, in `state`.
        if values is not state.variables and any(
            state.variables.get(name) is not values[name] for name in conditional.args[0].variables
        ):
            return test
        return TRUE if conditional.op == "choose" and self._is_implied(test, state) else state.decide(test)
