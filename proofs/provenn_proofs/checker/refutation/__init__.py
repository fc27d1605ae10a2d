"""The search for counterexamples and for witnesses of a precondition, and their replay."""
