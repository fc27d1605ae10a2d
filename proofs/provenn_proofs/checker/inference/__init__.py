"""Proposals for invariants and ranking functions. They are untrusted: `vcgen` proves what is selected."""
