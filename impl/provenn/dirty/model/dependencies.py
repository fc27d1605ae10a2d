"""Functional dependencies: parsing, and the test for an lhs chain up to equivalence."""

import re
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from provenn._core.columns import find_column
from provenn.errors import InputError

type DependencyArgument = str | Iterable[object] | None

_ARROW = re.compile(r"-+>|=>|→|⟶")


class Dependency(NamedTuple):
    """A functional dependency: rows that are equal in the `left` columns must be equal in `right`."""

    left: tuple[Hashable, ...]
    right: tuple[Hashable, ...]

    def __str__(self) -> str:
        return f"{', '.join(map(str, self.left))} -> {', '.join(map(str, self.right))}".strip()


class Step(NamedTuple):
    """A split of each row group by `columns`. A repair selects one part if `is_choice`, else all parts."""

    columns: tuple[Hashable, ...]
    is_choice: bool


def parse_dependencies(
    fds: DependencyArgument, columns: Sequence[Hashable], source_name: str
) -> list[Dependency]:
    """Parse `fds`, as text such as "zip -> city, state" or (left, right) pairs, and drop trivial parts."""
    if fds is None:
        return []
    entries = [fds] if isinstance(fds, str) else fds.items() if isinstance(fds, dict) else fds
    dependencies = [_parse_dependency(fd, columns, source_name) for fd in entries]
    return list(dict.fromkeys(fd for fd in dependencies if fd.right))


def _parse_dependency(fd: object, columns: Sequence[Hashable], source_name: str) -> Dependency:
    sides = _ARROW.split(fd) if isinstance(fd, str) else fd
    if not isinstance(sides, list | tuple) or len(sides) != 2:
        raise InputError(f"{fd!r} in fds is not a functional dependency such as 'zip -> city, state'.")
    left, right = (_split_names(side, columns) for side in sides)
    if not right:
        raise InputError(f"The functional dependency {fd!r} has an empty right side.")
    left = [find_column(name, columns, source_name) for name in left]
    right = list(columns) if right == ["*"] else [find_column(name, columns, source_name) for name in right]
    return Dependency(tuple(dict.fromkeys(left)), _exclude_names(dict.fromkeys(right), left))


def _split_names(side: object, columns: Sequence[Hashable]) -> list[Hashable]:
    if isinstance(side, str) and side.strip() not in columns:
        return [name.strip() for name in side.split(",") if name.strip()]
    return list(side) if isinstance(side, list | tuple | set | frozenset) else [side]


def _exclude_names(names: Iterable[Hashable], excluded_names: Sequence[Hashable]) -> tuple[Hashable, ...]:
    return tuple(name for name in names if name not in excluded_names)


def find_chain_steps(fds: Sequence[Dependency]) -> list[Step] | None:
    """Return the `Step` list that decomposes the repairs, or None if `fds` is equivalent to no lhs chain."""
    steps: list[Step] = []
    while fds := [fd for fd in fds if fd.right]:
        constant_columns = tuple(dict.fromkeys(name for fd in fds if not fd.left for name in fd.right))
        split_columns = constant_columns or tuple(
            name for name in fds[0].left if all(name in fd.left for fd in fds)
        )
        if not split_columns:
            return None
        if steps and steps[-1].is_choice == bool(constant_columns):
            steps[-1] = Step(steps[-1].columns + split_columns, bool(constant_columns))
        else:
            steps.append(Step(split_columns, bool(constant_columns)))
        fds = [
            Dependency(_exclude_names(fd.left, split_columns), _exclude_names(fd.right, split_columns))
            for fd in fds
        ]
    return steps
