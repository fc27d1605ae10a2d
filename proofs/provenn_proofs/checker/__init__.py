"""Python source and contracts in, obligations for Z3 out."""
