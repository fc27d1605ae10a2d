"""The branch-and-bound search for a violation, and the replay that validates a counterexample."""
