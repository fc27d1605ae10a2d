"""Check each mutant of a user's functions, or of provenn's kernels."""

import ast
import random
import re
import time
import traceback
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import groupby
from typing import NamedTuple
from uuid import uuid4

from provenn._core.parallel.jobs import run_jobs
from provenn.errors import InputError
from provenn_proofs.checker.errors import Unsupported
from provenn_proofs.checker.source import format_code_site
from provenn_proofs.driver.jobs import Job
from provenn_proofs.driver.scheduler import Settings
from provenn_proofs.mutants.areas import AREAS, find_area_targets
from provenn_proofs.mutants.mutations import Mutation, list_mutations
from provenn_proofs.mutants.oracles import Classification, ContractOracles, TheoremOracles
from provenn_proofs.mutants.results import MutantResult, MutantStatus
from provenn_proofs.mutants.targets import MutationTarget, find_module_targets

MAX_SERIAL_MUTANTS = 30  # this many finish before worker processes would have started
CHUNK_SIZE = 12
type Scope = tuple[Job, ...] | str  # the functions of one file, or an area of the theorem registry


class Mutant(NamedTuple):
    scope: Scope
    target_index: int
    mutation_index: int


@lru_cache(maxsize=8)
def load_targets(scope: Scope) -> list[tuple[MutationTarget, list[Mutation]]]:
    if isinstance(scope, str):  # a kernel that no theorem covers is mutated too, and its mutants survive
        return [(target, list_mutations(target.function)) for target in find_area_targets(scope)]
    targets = find_module_targets(list(filter(None, map(Job.load_function, scope))))
    return [(target, _list_checkable_mutations(target)) for target in targets]


def _list_checkable_mutations(target: MutationTarget) -> list[Mutation]:
    try:
        return list_mutations(target.function) if target.oracles else []
    except Unsupported:
        return []


def list_mutants(jobs: Sequence[Job], areas: Sequence[str] = ()) -> list[Mutant]:
    """Return all mutants of the functions of `jobs`, or else of the kernels of `areas` (default: all)."""
    if unknown_areas := set(areas) - AREAS.keys():
        raise InputError(
            f"--mutants requires --area to be one of {', '.join(AREAS)}, not {min(unknown_areas)!r}."
        )
    scopes: list[Scope] = [tuple(group) for _, group in groupby(jobs, key=lambda job: job.source)]
    return [
        Mutant(scope, target_index, mutation_index)
        for scope in scopes or dict.fromkeys(areas or AREAS)
        for target_index, (_, mutations) in enumerate(load_targets(scope))
        for mutation_index in range(len(mutations))
    ]


def sample_mutants(mutants: Sequence[Mutant], max_count: int | None, seed: int = 0) -> list[Mutant]:
    sample_size = len(mutants) if max_count is None else min(max_count, len(mutants))
    return [mutants[index] for index in sorted(random.Random(seed).sample(range(len(mutants)), sample_size))]


@lru_cache(maxsize=1)
def _get_oracles(run_id: str, settings: Settings, area: str | None) -> ContractOracles | TheoremOracles:
    return ContractOracles(settings) if area is None else TheoremOracles(settings, area)


def _check_mutant(mutant: Mutant, settings: Settings, run_id: str) -> MutantResult:
    target, mutations = load_targets(mutant.scope)[mutant.target_index]
    mutation, seconds = mutations[mutant.mutation_index], 0.0
    try:
        oracles = _get_oracles(run_id, settings, mutant.scope if isinstance(mutant.scope, str) else None)
        failures = (result for result in map(oracles.check_original, target.oracles) if not result)
        if (failure := next(failures, None)) is not None:
            classification = Classification(MutantStatus.UNTRIED, repr(failure))
        else:
            start_time = time.process_time()
            classification = oracles.classify_mutant(target, mutation)
            seconds = time.process_time() - start_time
    except Exception:
        _get_oracles.cache_clear()  # the state of the checker may be inconsistent
        classification = Classification(MutantStatus.INTERNAL_ERROR, traceback.format_exc())
    return MutantResult(
        target.function.__name__,
        format_code_site(target.function.__code__, mutation.node.lineno),
        ast.unparse(mutation.node),
        ast.unparse(mutation.replacement),
        classification.status,
        re.sub(r"#mutant\d+", "", classification.evidence),  # the suffix of a mutant's file name
        classification.comparison,
        classification.explanation,
        seconds,
    )


def _check_chunk(mutants: Sequence[Mutant], settings: Settings, run_id: str) -> list[MutantResult]:
    return [_check_mutant(mutant, settings, run_id) for mutant in mutants]


def check_mutants(
    mutants: Sequence[Mutant],
    settings: Settings,
    worker_count: int | None = None,
    scheduler: str | None = None,
) -> Iterator[tuple[int, MutantResult]]:
    """Yield the index and result of each of `mutants` as it finishes."""
    chunks = [mutants[start : start + CHUNK_SIZE] for start in range(0, len(mutants), CHUNK_SIZE)]
    task = partial(_check_chunk, settings=settings, run_id=uuid4().hex)
    worker_count = 1 if worker_count is None and len(mutants) <= MAX_SERIAL_MUTANTS else worker_count
    for chunk_index, results in run_jobs(task, chunks, jobs=worker_count, scheduler=scheduler):
        yield from enumerate(results, chunk_index * CHUNK_SIZE)
