"""The settings of a project: the table `[tool.provenn]` of its pyproject.toml."""

import glob
import os
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from provenn import limits
from provenn._core.files import read_text
from provenn.errors import InputError
from provenn_proofs.driver.findings import parse_verdicts
from provenn_proofs.driver.scheduler import Settings
from provenn_proofs.result import Verdict

MAX_SEED = 2**31
FORMATS = ("table", "concise", "json", "sarif")


def _is_string_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) and item for item in value)


_VALUE_CHECKS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "targets": ("a list of paths", _is_string_list),
    "exclude": ("a list of glob patterns", _is_string_list),
    "accept": ("a list of verdicts", _is_string_list),
    "baseline": ("a path", lambda value: _is_string_list([value])),
    "bound": ("a non-negative integer", lambda value: type(value) is int and value >= 0),
    "timeout": ("a non-negative number", lambda value: type(value) in (int, float) and value >= 0),
    "seed": (f"an integer from 0 to {MAX_SEED}", lambda value: type(value) is int and 0 <= value <= MAX_SEED),
    "format": (f"one of {', '.join(FORMATS)}", lambda value: value in FORMATS),
    "jobs": ("a non-zero integer", lambda value: type(value) is int and value != 0),
    "cache": ("true or false", lambda value: type(value) is bool),
}


@dataclass(frozen=True, kw_only=True)
class Config:
    """The fields are the keys of the table. Paths are relative to the working directory."""

    targets: tuple[str, ...] = ()
    exclude: tuple[Path, ...] = ()  # absolute glob patterns
    accept: frozenset[Verdict] = frozenset()
    baseline: Path | None = None
    bound: int | None = Settings.bound
    timeout: float = Settings.timeout
    seed: int = Settings.seed
    format: str = FORMATS[0]
    jobs: int | None = None
    cache: bool = True

    def create_settings(self, *, explain: bool = False, export_scripts: bool = False) -> Settings:
        accepted_verdicts = self.accept & {Verdict.BOUNDED}  # the checker rejects every other failure
        return Settings(
            self.bound, float(self.timeout), self.seed, explain, export_scripts, accepted_verdicts
        )


def find_project_file(directory: Path) -> Path | None:
    """Return the pyproject.toml in the absolute path `directory`, or in its nearest parent that has one."""
    paths = (parent / "pyproject.toml" for parent in (directory, *directory.parents))
    return next(filter(Path.is_file, paths), None)


def _read_table(path: Path) -> dict[str, Any]:
    try:
        tools = tomllib.loads(read_text(path, limits.MAX_SOURCE_BYTES)).get("tool", {})
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    table = tools.get("provenn", {}) if isinstance(tools, dict) else {}
    if not isinstance(table, dict):
        raise InputError(f"{path}: tool.provenn must be a table, not {table!r}.")
    for key, value in table.items():
        if key not in _VALUE_CHECKS:
            raise InputError(
                f"{path}: tool.provenn has the unknown key {key!r}. The keys are {', '.join(_VALUE_CHECKS)}."
            )
        description, is_valid = _VALUE_CHECKS[key]
        if not is_valid(value):
            raise InputError(f"{path}: tool.provenn.{key} must be {description}, not {value!r}.")
    return table


def load_config(directory: Path) -> Config:
    """Return the settings of the project that contains the absolute path `directory`."""
    if (path := find_project_file(directory)) is None:
        return Config()
    table, root = _read_table(path), path.parent
    patterns = (os.path.join(glob.escape(str(root)), pattern) for pattern in table.get("exclude", ()))
    parsed_values: dict[str, Any] = {
        "targets": tuple(os.path.relpath(root / target) for target in table.get("targets", ())),
        "exclude": tuple(Path(os.path.normpath(pattern)) for pattern in patterns),
        "accept": parse_verdicts(table.get("accept", ()), f"{path}: each item of tool.provenn.accept"),
        "baseline": Path(os.path.relpath(root / table["baseline"])) if "baseline" in table else None,
    }
    return Config(**table | parsed_values)
