"""Harnesses that let `crosshair check impl/` exercise the kernels on symbolic inputs."""
