"""Radius search and counting."""
