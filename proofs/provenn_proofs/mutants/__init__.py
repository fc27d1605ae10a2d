"""Mutation testing: check whether the contracts detect small changes to the code."""
