"""Robustness of nearest-neighbor classifiers."""
