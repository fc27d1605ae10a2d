"""The records of a proof-assistant development and its theorems."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ExternalTheorem:
    """A theorem of a development, with the names of the closest theorems in provenn's registry."""

    name: str
    statement: str
    counterparts: tuple[str, ...] = ()
    difference: str = ""


@dataclass(frozen=True)
class Development:
    title: str
    scope: str
    trusted_base: str
    proof_lines: str
    time: str
    unmatched_results: tuple[str, ...]  # proved in the development and not in provenn
    theorems: tuple[ExternalTheorem, ...]
