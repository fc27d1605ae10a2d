"""Seeded fuzzing: a corrupt file gives a table or an InputError, and a valid one round-trips."""

import csv
import io
import random

import numpy as np
import pandas as pd
import pytest

from provenn._core.columns import convert_to_matrix, select_default_features
from provenn.errors import InputError
from provenn_cli.tables import read_table, write_table

TOKENS = [
    *',,,;;\t|\n\n\n\r"" .-+e#=\'',
    "0",
    "1",
    "23",
    "1.5",
    "2,5",
    "1.234",
    "NA",
    "inf",
    "true",
    "a",
    "é",
]
TOKENS += ["\ufeff", "\u00a0", "\u2212", "\x0c", "\u2028", "sep=", "Total", "1e999", "9" * 20, "٣", "1_0"]
WORDS = ["cat", "a,b", "a;b", 'say "hi"', "two\nlines", "01234", "Köln", "x|y", "1-2", "#tag"]


def is_usable(path):
    """Return whether the file at `path` parses and converts to a feature matrix."""
    try:
        table = read_table(path)
        convert_to_matrix(table[select_default_features(table)], allow_missing=True)
    except InputError:
        return False
    return True


@pytest.mark.parametrize("seed", range(3))
def test_random_text_is_parsed_or_rejected(tmp_path, seed):
    generator, path, outcomes = random.Random(seed), tmp_path / "t.csv", []
    for _ in range(400):
        tokens = list(
            generator.choice(["a,b\n1,2.5\n3,4\n", "a;b\n1;2,5\nx;4\n", "a\tb\n1\t2\n", "a\n1\n", ""])
        )
        for _ in range(generator.randint(1, 6)):
            tokens.insert(generator.randint(0, len(tokens)), generator.choice(TOKENS))
        path.write_bytes("".join(tokens).encode())
        outcomes.append(is_usable(path))
    assert 20 < sum(outcomes) < 380


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx", "npy"])
def test_corrupt_file_is_parsed_or_rejected(tmp_path, suffix):
    generator, path, outcomes = random.Random(0), tmp_path / f"t.{suffix}", []
    write_table(pd.DataFrame({"a": [1.5, 2.5, 3.5], "b": [1, 2, 3]}), path)
    original_bytes = path.read_bytes()
    for _ in range(100):
        corrupt_bytes = bytearray(original_bytes)
        corrupt_bytes[generator.randrange(len(original_bytes))] = generator.randrange(256)
        path.write_bytes(
            corrupt_bytes[: generator.choice([None, None, generator.randrange(len(original_bytes))])]
        )
        outcomes.append(is_usable(path))
    assert set(outcomes) == {True, False}


@pytest.mark.parametrize("seed", range(3))
def test_table_round_trips_in_every_dialect(tmp_path, seed):
    generator, path = random.Random(seed), tmp_path / "t.csv"
    cell_factories = [
        lambda: generator.randint(-(10**6), 10**6),
        lambda: generator.randint(-(10**6), 10**6) / 100 + 0.0025,
        lambda: generator.choice([None, 0.5, -1e-7]),
        lambda: generator.choice(WORDS),
    ]
    for _ in range(150):
        columns = [
            generator.choice(cell_factories[:2]),
            *generator.choices(cell_factories, k=generator.randint(1, 3)),
        ]
        rows = [[create_cell() for create_cell in columns] for _ in range(generator.choice([1, 2, 5, 70]))]
        separator = generator.choice(",;\t|")
        mark = generator.choice(".,") if separator != "," else "."
        buffer = io.StringIO()
        quoting = generator.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        writer = csv.writer(buffer, delimiter=separator, quoting=quoting, lineterminator="\r\n")
        writer.writerows(generator.choice([[], [["Export"], []]]))
        writer.writerow(f"column {index}" for index in range(len(columns)))
        for row in rows:
            writer.writerow(str(cell).replace(".", mark) if isinstance(cell, float) else cell for cell in row)
            writer.writerows([[""] * len(row)] * (generator.random() < 0.05))
        path.write_bytes(buffer.getvalue().encode())
        table = read_table(path)
        assert np.where(table.isna(), None, table.astype(object)).tolist() == rows, buffer.getvalue()
