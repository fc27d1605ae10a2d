"""Verification conditions from the IR, by forward symbolic execution with joins, and their discharge."""
