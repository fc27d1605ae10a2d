"""Benchmarks against other libraries. Each area runs as `python -m benchmarks.<area>`."""
