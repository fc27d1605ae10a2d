"""World counts, samples, fault descriptions and the cleaning order."""
