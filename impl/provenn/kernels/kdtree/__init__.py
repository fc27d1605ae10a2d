"""Construction and k-nearest-neighbor search of the k-d tree."""
