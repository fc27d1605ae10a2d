"""Allow-lists. An unknown field may change predictions, so the readers reject it."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from provenn.perturbation.backends.protocol import create_unsupported_error

type JsonObject = dict[str, Any]  # a library's parsed document, before validation
# The allowed keys of an object, each with the schema of its value or list items. None allows any value.
type Schema = Mapping[str, Schema | None]


def build_schema(field_names: str = "", **children: Schema) -> Schema:
    """Return a schema of `children` and the whitespace-separated `field_names`, which allow any value."""
    return dict.fromkeys(field_names.split()) | children


def validate_names(names: Iterable[object], allowed_names: Collection[object], description: str) -> None:
    """Raise InputError that lists the `names` that are not in `allowed_names`."""
    if unknown_names := sorted({str(name) for name in names if name not in allowed_names}):
        raise create_unsupported_error(f"the unknown {description} {', '.join(unknown_names):.200}")


def validate_fields(document: JsonObject | list[JsonObject], schema: Schema, description: str) -> None:
    """Raise InputError if the JSON `document` has a key, at any depth, that `schema` does not list."""
    for fields in document if isinstance(document, list) else [document]:
        validate_names(fields, schema, description)
        for name, child in schema.items():
            if child is not None and name in fields:
                validate_fields(fields[name], child, description)
