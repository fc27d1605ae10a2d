"""Terms, their SMT-LIB text, the axioms about them, and the solver."""
