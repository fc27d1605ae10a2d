"""Conversion between data frames and the numeric model."""
