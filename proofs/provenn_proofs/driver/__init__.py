"""Target discovery, the theorem registry, scheduling, the result cache, project settings and cvc5."""
