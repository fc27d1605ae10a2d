"""Tables are written atomically, and text is never interpreted as a formula or as markup."""

import csv
import os
import signal
import threading

import numpy as np
import openpyxl
import pandas as pd
import pytest

from provenn._core.files import write_atomically
from provenn.errors import InputError
from provenn_cli.tables import emit_table, read_table, write_table
from provenn_cli.tables.database import run_query
from provenn_cli.terminal import print_frame

FORMULAS = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "'=quoted"]
FRAME = pd.DataFrame(
    {
        "=name": FORMULAS,
        "zip": ["01234", "12345", 'a "b", c', "two\nlines", None],
        "x": [0.1, -2.5e-300, np.inf, np.nan, 1 / 3],
        "n": [-1, 0, 1, 2, 2**40],
        "flag": [True, False, True, True, False],
    }
)


def convert_to_lists(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "xlsx"])
def test_written_table_round_trips(tmp_path, suffix):
    write_table(FRAME, tmp_path / f"out.{suffix}")
    assert convert_to_lists(read_table(tmp_path / f"out.{suffix}")) == convert_to_lists(FRAME)
    assert [path.name for path in tmp_path.iterdir()] == [f"out.{suffix}"]


def test_npy_round_trips_and_rejects_text(tmp_path):
    write_table(FRAME[["x", "n"]], tmp_path / "out.npy")
    assert list(convert_to_lists(read_table(tmp_path / "out.npy")).values()) == list(
        convert_to_lists(FRAME[["x", "n"]]).values()
    )
    with pytest.raises(InputError, match="is text"):
        write_table(FRAME, tmp_path / "out.npy")
    assert np.load(tmp_path / "out.npy").shape == (5, 2)


def test_formulas_are_escaped(tmp_path):
    write_table(FRAME, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        assert [row[0] for row in csv.reader(file)] == ["'" + text for text in ["=name", *FORMULAS]]
    write_table(FRAME, tmp_path / "out.xlsx")
    assert {cell.data_type for cell in openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]} == {"s"}


def test_pipe_receives_csv(capfd):
    emit_table(pd.DataFrame({"a": [1, 2], "b": ["x", None]}), None)
    emit_table(pd.DataFrame({"c": []}), None)
    assert capfd.readouterr().out == "a,b\n1,x\n2,\nc\n"


def test_terminal_output_escapes_markup_and_control_characters(capsys):
    print_frame(pd.DataFrame({"[red]a": ["\x1b[2J[bold]x"]}))
    output = capsys.readouterr().out
    assert "[red]a" in output and "\\x1b[2J[bold]x" in output and "\x1b" not in output


def test_interrupted_write_keeps_old_file(tmp_path):
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(tmp_path / "out.csv") as temporary_path:
        temporary_path.write_text("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.csv", "old")]


def test_sigint_interrupts_duckdb_query():
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            run_query(
                lambda connection: connection.sql(
                    "SELECT sum(sin(range)) FROM range(10000000000000)"
                ).fetchall()
            )
    finally:
        signal.signal(signal.SIGINT, previous_handler)
