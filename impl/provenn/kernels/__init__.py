"""Contracted functions in the provable subset, with one algorithm per module."""
