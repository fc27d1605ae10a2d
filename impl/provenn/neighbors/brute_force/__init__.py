"""Search in many dimensions: a float32 matrix product eliminates rows, and exact keys rank the rest."""
