"""Explore paths with CrossHair, which solves for values that sampling would not hit.

Only numbers, strings and built-in containers of them are symbolic. Objects come from their constructors.
"""

import importlib
import inspect
import operator
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import reduce
from typing import Any

import icontract

from provenn_proofs.checker.refutation.search import domains
from provenn_proofs.checker.refutation.search.domains import Call, Domain
from provenn_proofs.checker.refutation.search.exceptions import list_declared_exceptions
from provenn_proofs.checker.refutation.search.execution import Executor, Program
from provenn_proofs.checker.refutation.search.minimization import minimize_program
from provenn_proofs.checker.refutation.search.namespace import Namespace, format_collection

type SymbolicProgram = tuple[Program, list[Any]]  # with the hint of each hole
type Values = tuple[object, ...]  # of the holes

MAX_PATHS = 25
MAX_TEMPLATES = 3
PATH_SECONDS = 2.0
MAX_DEPTH = 4
_HOLE = "\0"  # stands for the next symbolic value in the source of an argument


class _NoTemplate(Exception):
    pass


def _convert_to_hint(domain: Domain, depth: int) -> Any:
    """Return the hint of a symbolic value for `domain`, or None."""
    if depth > MAX_DEPTH:
        return None
    parts: Sequence[Domain]
    match domain:
        case domains.Scalar(scalar_type, None):
            return scalar_type
        case domains.Choice(values):
            return _convert_choice(values)
        case domains.Union(parts):
            hints = [hint for part in parts if (hint := _convert_to_hint(part, depth + 1))]
            return reduce(operator.or_, hints) if hints and len(hints) == len(parts) else None
        case domains.Collection(container, element):
            origin, parts = container, [element]
        case domains.Dictionary(key, value):
            origin, parts = dict, [key, value]
        case domains.Template(text, parts) if text.startswith("({"):
            origin = tuple
        case _:
            return None
    hints = [_convert_to_hint(part, depth + 1) for part in parts]
    is_variable_tuple = origin is tuple and isinstance(domain, domains.Collection)
    return origin[(*hints, *[...] * is_variable_tuple)] if all(hints) else None  # type: ignore[index]


def _convert_choice(values: tuple[Any, ...]) -> Any:
    cls = type(values[0])
    if values == (None,) or (cls is bool and len(values) == 2):
        return cls
    return cls if issubclass(cls, Enum) and values == tuple(cls) else None


@dataclass
class _TemplateBuilder:
    """Writes arguments with a hole for each symbolic value. `variant` selects the option of each union."""

    namespace: Namespace
    variant: int
    hints: list[Any] = field(default_factory=list)
    has_guessed_type: bool = False

    def format_arguments(self, call: Call, depth: int) -> dict[str, str]:
        return {
            item.name: self.format_domain(call.parameters[item.name], depth)
            for item in call.callee.parameters
            if item.name in call.parameters
            and item.kind is not item.VAR_POSITIONAL
            and (depth < 2 or item.default is item.empty)
        }

    def format_domain(self, domain: Domain, depth: int) -> str:
        if hint := _convert_to_hint(domain, 0):
            self.hints.append(hint)
            return _HOLE
        length = max(2 - depth, 0)
        match domain:
            case _ if depth > MAX_DEPTH:
                pass
            case domains.Scalar(_, (low, _)):
                return repr(max(low, 0))
            case domains.Choice(values):
                return self.namespace.format_value(values[self.variant % len(values)])
            case domains.Union(options) if options:
                return self.format_domain(
                    options[-1 - self.variant % len(options) if depth < 2 else 0], depth
                )
            case domains.Guessed(guess):
                self.has_guessed_type = True
                return self.format_domain(guess, depth)
            case domains.Collection(container, element):
                items = [self.format_domain(element, depth + 1) for _ in range(length)]
                return (
                    f"{container.__name__}([{', '.join(items)}])"
                    if container in (set, frozenset)
                    else format_collection(container, items)
                )
            case domains.Dictionary(key, value):
                pairs = (
                    f"{self.format_domain(key, depth + 1)}: {self.format_domain(value, depth + 1)}"
                    for _ in range(length)
                )
                return f"{{{', '.join(pairs)}}}"
            case domains.Template(text, parts):
                return text.format(*(self.format_domain(part, depth + 1) for part in parts))
            case domains.Instance(_, [domains.Template() as template, *_]):
                return self.format_domain(template, depth)
            case domains.Instance(_, [Call() as call, *_]):
                return call.callee.format_call(self.namespace, self.format_arguments(call, depth + 1))
        raise _NoTemplate


def _fill_holes(template: Program, sources: Sequence[str]) -> Program:
    remaining_sources, arguments = iter(sources), {}
    for name, text in template.arguments.items():
        first_part, *other_parts = text.split(_HOLE)
        arguments[name] = first_part + "".join(next(remaining_sources) + part for part in other_parts)
    return replace(template, arguments=arguments)


def _iter_candidates(
    executor: Executor, template: Program, hints: list[Any], max_paths: int
) -> Iterator[Values]:
    """Yield the values of the holes on each path that raises an undeclared exception."""
    from crosshair.core import deep_realize, explore_paths
    from crosshair.options import DEFAULT_OPTIONS, AnalysisOptionSet
    from crosshair.statespace import RootNode

    target, names = (
        executor.targets[template.target_index],
        [f"__value{index}" for index in range(len(hints))],
    )
    placeholders = {name: f"__{name}" for name in template.arguments}
    fields = ", ".join(f"{name!r}: {text}" for name, text in _fill_holes(template, names).arguments.items())
    source = (
        f"def __build({', '.join(names)}): return {{{fields}}}\n"
        f"def __call({', '.join(placeholders.values())}): {executor.format_call(template, placeholders)}"
    )
    exec(source, variables := dict[str, Any](executor.namespace.variables))
    declared_names, implicit_values = list_declared_exceptions(target), target.implicit_values

    def has_failure(bound: inspect.BoundArguments) -> bool:
        values = variables["__build"](*bound.args)
        if not target.is_admitted({**implicit_values, **values}):
            return False
        try:
            variables["__call"](*values.values())
        except (Exception, SystemExit) as error:
            return type(error).__name__ not in declared_names
        return False

    def realize_failure(
        space: Any, arguments: inspect.BoundArguments, _: object, is_failing: object, *rest: object
    ) -> Any:
        if is_failing is not True:
            return None
        space.detach_path()
        return tuple(deep_realize(value) for value in arguments.args)

    parameters = [
        inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY, annotation=hint)
        for name, hint in zip(names, hints, strict=True)
    ]
    options = DEFAULT_OPTIONS.overlay(
        AnalysisOptionSet(analysis_kind=(), max_iterations=max_paths, per_path_timeout=PATH_SECONDS)
    )
    yield from explore_paths(
        has_failure, inspect.Signature(parameters), options, RootNode(), realize_failure, lambda: None
    )


def load_crosshair() -> None:
    """Run in the sandbox. The import turns icontract's checks off, and the search needs them."""
    importlib.import_module("crosshair.core_and_libs")
    importlib.reload(icontract._checkers)


def create_templates(namespace: Namespace, calls: Sequence[Call]) -> list[SymbolicProgram]:
    """Return programs with at least one hole, which differ in the classes of their arguments."""
    templates = list[SymbolicProgram]()
    for variant in range(MAX_TEMPLATES):
        builder, index = _TemplateBuilder(namespace, variant), variant % len(calls)
        with suppress(_NoTemplate):
            arguments = builder.format_arguments(calls[index], 0)
            template = Program(index, arguments, has_guessed_type=builder.has_guessed_type), builder.hints
            if builder.hints and template not in templates:
                templates.append(template)
    return templates


def search_with_crosshair(executor: Executor, templates: list[SymbolicProgram], effort: float) -> None:
    """Run in the sandbox, after `load_crosshair`. `effort` multiplies the number of paths."""
    max_paths = round(effort * MAX_PATHS / len(templates))
    for template, hints in templates:
        candidates = _iter_candidates(executor, template, hints, max_paths)
        while (values := _get_next_candidate(executor, candidates)) is not None:
            program = _fill_holes(template, list(map(executor.namespace.format_value, values)))
            with executor.sandbox.count_steps():
                if executor.try_program(program):
                    minimize_program(executor)
                    return


def _get_next_candidate(executor: Executor, candidates: Iterator[Values]) -> Values | None:
    try:
        return next(candidates, None)
    except BaseException:  # CrossHair does not model every library, and its errors are no `Exception`
        executor.progress.has_crashed = True
        executor.sandbox.send(executor.progress)
        return None
