"""The inputs of `provenn capacity`: the widths and the weights file."""

import re

from provenn._core.arrays import ObjectArray
from provenn.capacity.arithmetic import ExactArrayLike
from provenn.capacity.certificate import read_json
from provenn.errors import InputError
from provenn_cli.options import TableSource


def parse_widths(text: str) -> list[int]:
    """Parse `text` as integers that are separated by commas, semicolons or spaces."""
    tokens = re.split(r"[,;\s]+", text.strip(" [](),"))
    if not all(re.fullmatch(r"[0-9]{1,18}", token) for token in tokens):
        raise InputError(f"WIDTHS must be integers, from output to input, as in 1,2,2,2, not {text!r:.60}.")
    return list(map(int, tokens))


def read_weights(source: TableSource) -> ExactArrayLike:
    """Read the weights in `source`, which is a JSON list or a table with an optional header row."""
    if source.name.lower().endswith(".json"):
        weights = read_json(source.name)
        if not isinstance(weights, list):
            raise InputError(f"{source.name} must contain a JSON list of weights, not {weights!r:.40}.")
        return weights
    from provenn_cli.tables import read_table

    frame = read_table(source.name, source.encoding, header=False, decimal=source.decimal)
    cells: ObjectArray = frame.to_numpy(dtype=object)
    has_header = all(isinstance(cell, str) and cell[0].isalpha() for cell in cells[0])
    return cells[1:] if has_header else cells
