"""Recheck with cvc5 the obligations that Z3 discharged."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from types import ModuleType

from provenn._core.parallel.jobs import run_jobs
from provenn.errors import import_extra
from provenn_proofs.driver.scheduler import Outcome
from provenn_proofs.result import ACCEPTABLE_VERDICTS, ErrorReport, Result, Verdict

RESOURCE_LIMIT = 200_000  # in cvc5's resource units, which do not depend on the machine's load
TIMEOUT_MS = 10_000  # for the parts of cvc5 that do not count resource units
CHUNK_SIZE = 100
# First E-matching with the triggers that Z3 received, then enumerative instantiation.
_STRATEGIES: tuple[dict[str, str], ...] = ({}, {"enum-inst": "true", "user-pat": "use"})


class RecheckStatus(StrEnum):
    CONFIRMED = "confirmed"
    UNDECIDED = "undecided"
    CONTRADICTED = "contradicted"


@dataclass(frozen=True)
class Recheck:
    """The cvc5 recheck of one `result`. A shared obligation is counted only for its first result."""

    result: Result | ErrorReport  # no longer a success if cvc5 contradicts Z3
    status_counts: Counter[RecheckStatus]


def load_cvc5() -> ModuleType:
    return import_extra("cvc5", "cvc5")


def _run_solver(script: str, options: dict[str, str]) -> str:
    cvc5 = load_cvc5()
    solver = cvc5.Solver(cvc5.TermManager())
    default_options = {
        "rlimit-per": str(RESOURCE_LIMIT),
        "tlimit-per": str(TIMEOUT_MS),
        "incremental": "false",
        "verbosity": "-1",
    }
    for name, value in (default_options | options).items():
        solver.setOption(name, value)
    parser = cvc5.InputParser(solver)
    parser.setStringInput(cvc5.InputLanguage.SMT_LIB_2_6, script, "obligation")
    output = ""
    try:
        while not (command := parser.nextCommand()).isNull():
            output += command.invoke(solver, parser.getSymbolManager())
    except RuntimeError as error:  # a script that cvc5 cannot parse is not confirmed
        return f"error: {error}"
    return output.strip()


def recheck_script(script: str) -> RecheckStatus:
    """Run cvc5 on `script`, for which Z3 returned `unsat`."""
    for options in _STRATEGIES if "(forall " in script else _STRATEGIES[:1]:
        output = _run_solver(script, options)
        if output in ("sat", "unsat"):
            return RecheckStatus.CONFIRMED if output == "unsat" else RecheckStatus.CONTRADICTED
    return RecheckStatus.UNDECIDED


def _recheck_chunk(scripts: Sequence[str]) -> list[RecheckStatus]:
    return [recheck_script(script) for script in scripts]


def deduplicate_scripts(outcomes: Sequence[Outcome]) -> list[list[str]]:
    """Return, for each of `outcomes`, the scripts that occur in no earlier outcome."""
    seen_scripts, groups = set[str](), []
    for outcome in outcomes:
        groups.append([script for script in dict.fromkeys(outcome.scripts) if script not in seen_scripts])
        seen_scripts.update(outcome.scripts)
    return groups


def _apply_statuses(result: Result | ErrorReport, statuses: dict[str, RecheckStatus]) -> Result | ErrorReport:
    contradicted = [script for script, status in statuses.items() if status is RecheckStatus.CONTRADICTED]
    if not contradicted or isinstance(result, ErrorReport):
        return result
    description = contradicted[0].partition("\n")[0].removeprefix("; ")
    message = f"cvc5 returns sat where Z3 returned unsat: {description}"
    reason = "\n".join(filter(None, [message, result.reason]))
    if result.verdict not in ACCEPTABLE_VERDICTS:
        return replace(result, reason=reason)
    return replace(result, verdict=Verdict.UNKNOWN, reason=reason, rejection="")


def recheck_outcomes(
    outcomes: Sequence[Outcome],
    worker_count: int | None = None,
    scheduler: str | None = None,
    on_progress: Callable[[int], object] = lambda script_count: None,
) -> list[Recheck]:
    """Recheck `outcomes`, from a run with `export_scripts`. `on_progress` receives each chunk's size."""
    groups = deduplicate_scripts(outcomes)
    scripts = [script for group in groups for script in group]
    chunks = [scripts[start : start + CHUNK_SIZE] for start in range(0, len(scripts), CHUNK_SIZE)]
    statuses: dict[str, RecheckStatus] = {}
    for index, chunk_statuses in run_jobs(_recheck_chunk, chunks, jobs=worker_count, scheduler=scheduler):
        statuses.update(zip(chunks[index], chunk_statuses, strict=True))
        on_progress(len(chunk_statuses))
    return [
        Recheck(
            _apply_statuses(outcome.result, {script: statuses[script] for script in outcome.scripts}),
            Counter(statuses[script] for script in group),
        )
        for outcome, group in zip(outcomes, groups, strict=True)
    ]
