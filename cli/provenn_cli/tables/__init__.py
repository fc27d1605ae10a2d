"""The reader and writer of tables: CSV, TSV, Parquet, xlsx and .npy."""

from provenn_cli.tables.read import has_table_suffix, read_table, read_tables
from provenn_cli.tables.write import emit_table, write_table

__all__ = ["emit_table", "has_table_suffix", "read_table", "read_tables", "write_table"]
