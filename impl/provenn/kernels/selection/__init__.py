"""Quickselect, the bounded queue, the candidate buffer and the vote."""
