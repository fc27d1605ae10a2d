"""An in-memory DuckDB connection that installs no extension and writes no temporary file."""

from collections.abc import Callable

import duckdb

from provenn._core.interrupts import run_interruptibly

_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",
}


def run_query[T](query: Callable[[duckdb.DuckDBPyConnection], T]) -> T:
    """Call `query` on a new connection, in another thread, since DuckDB polls for SIGINT too rarely."""
    with duckdb.connect(config=_SETTINGS) as connection:
        connection.execute("SET enable_progress_bar = false")
        try:
            return run_interruptibly(lambda: query(connection), connection.interrupt)
        except duckdb.OutOfMemoryException as error:
            raise MemoryError from error


def quote_literal(value: object) -> str:
    """Return `value` as an SQL string literal."""
    return "'" + str(value).replace("'", "''") + "'"
