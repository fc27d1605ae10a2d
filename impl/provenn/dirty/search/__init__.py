"""Compiled searches that decide certainty under a key, an lhs chain or budgets."""
