"""From a failed obligation to a small call that fails when it is run."""

from collections.abc import Sequence
from typing import NamedTuple

from provenn_proofs.checker.errors import Undecided
from provenn_proofs.checker.ir.statements import ObligationKind
from provenn_proofs.checker.logic.terms import Term
from provenn_proofs.checker.messages import format_obligation
from provenn_proofs.checker.refutation.inputs import Arguments, Inputs, Model
from provenn_proofs.checker.refutation.models import ModelSearch
from provenn_proofs.checker.refutation.replay import Failure, FailureKind, Replayer
from provenn_proofs.checker.vcgen.generator import Obligation

_FAILURE_KINDS = {
    FailureKind.CONTRACT: {ObligationKind.POSTCONDITION, ObligationKind.PRECONDITION, ObligationKind.FRAME},
    FailureKind.WRAPAROUND: {ObligationKind.OVERFLOW},
}


class Counterexample(NamedTuple):
    call: str
    failure: Failure
    obligation: str  # its description, if it explains `failure`


class CounterexampleSearch(ModelSearch):
    """Accepts the models of `formulas` whose call fails."""

    def __init__(
        self, obligation: Obligation, formulas: Sequence[Term], inputs: Inputs, replayer: Replayer
    ) -> None:
        super().__init__(
            formulas, inputs, lambda model: self._replay_model(model) is not None, obligation.preference
        )
        self._origin, self._inputs, self._replayer = obligation.origin, inputs, replayer

    def _replay_model(self, model: Model) -> tuple[Arguments, Failure] | None:
        is_compiled, origin = self._inputs.unit.target.is_compiled, self._origin
        is_termination = origin.kind is ObligationKind.TERMINATION and "loop" in origin.description
        for as_arrays in (False, True) if is_compiled else (False,):
            arguments = self._inputs.build_arguments(model, as_arrays=as_arrays)
            failure = self._replayer.find_failure(
                arguments, detects_wraparound=origin.kind is ObligationKind.OVERFLOW
            )
            if failure is None:
                continue
            is_about_list = "list" in failure.description and "IndexError" not in failure.description
            if not (is_compiled and not as_arrays and is_about_list):
                is_expected = (failure.kind is FailureKind.NONTERMINATION) == is_termination
                return (arguments, failure) if is_expected else None
        return None

    def create_counterexample(self, model: Model) -> Counterexample:
        """Minimize the accepted `model`, keeping the kind of its failure."""
        replay, origin = self._replay_model, self._origin
        kind = (replay(model) or (None, Failure(FailureKind.CONTRACT, "")))[1].kind
        model = self.shrink(
            model, lambda smaller: (outcome := replay(smaller)) is not None and outcome[1].kind is kind
        )
        if (outcome := replay(model)) is None:
            raise Undecided(f"{format_obligation(origin)}: the call fails in some runs only")
        arguments, failure = outcome
        is_explained = origin.kind in _FAILURE_KINDS.get(
            failure.kind, set(ObligationKind) - _FAILURE_KINDS[FailureKind.CONTRACT]
        )
        return Counterexample(
            self._replayer.format_call(arguments),
            failure,
            format_obligation(origin, "fails") if is_explained else "",
        )
