"""Minkowski keys of points, and bounds on the keys in a bounding box."""
