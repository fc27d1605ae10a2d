"""Margins and minimum weights over the repairs of a table."""
