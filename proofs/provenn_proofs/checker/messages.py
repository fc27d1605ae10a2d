"""The wording of obligations."""

from collections.abc import Mapping

from provenn_proofs.checker.ir.statements import Origin


def format_obligation(origin: Origin, status: str = "", values: Mapping[str, object] | None = None) -> str:
    """Return, for example, "f.py:7: exception not proved: the index is in range, in `a[i]`, with i = 3"."""
    assignments = ", ".join(f"{name} = {value!r}" for name, value in (values or {}).items())
    is_redundant = origin.description == f"the {origin.kind.split()[0]} holds"
    detail = "" if is_redundant else f": {'expected that ' * (status == 'fails')}{origin.description}"
    return (
        f"{origin.site}: {origin.kind}{f' {status}' if status else ''}{detail}"
        f", in `{origin.expression}`{f', with {assignments}' if assignments else ''}"
    )
