"""Correct functions with loops and no annotations, for `benchmarks.inference`."""
