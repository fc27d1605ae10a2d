"""The theorem registry: one module per area, each with a list `THEOREMS`."""
