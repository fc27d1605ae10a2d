"""Validation, drivers and result types around the nearest-neighbor kernels."""
