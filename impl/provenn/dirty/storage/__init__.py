"""The pickle format of `Certificate`, and the migration of its older version."""
