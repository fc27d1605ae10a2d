"""Certain k-nearest-neighbor predictions on tables with conflicting rows and missing cells."""
