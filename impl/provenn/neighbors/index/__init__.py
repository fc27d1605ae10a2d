"""The k-d index and its buffers."""

from provenn.neighbors.index.kd_index import Index

__all__ = ["Index"]
