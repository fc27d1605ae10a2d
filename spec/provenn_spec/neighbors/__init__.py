"""Specifications of metrics, k-d trees, neighbor queries and the vote."""
