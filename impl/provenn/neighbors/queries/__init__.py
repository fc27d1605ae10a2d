"""k-nearest, radius and pair queries on an `Index`, with distances in place of the kernels' keys."""
