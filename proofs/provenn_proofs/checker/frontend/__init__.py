"""Lowering of Python source, type hints and contracts to the IR. All knowledge of Python, NumPy and Numba."""
