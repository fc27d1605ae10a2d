"""SMT and integer programming, for the NP-hard cases."""
