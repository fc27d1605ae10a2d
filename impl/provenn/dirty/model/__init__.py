"""The numeric model of a dirty table: uncertain cells, conflicts, the row index and possible worlds."""
