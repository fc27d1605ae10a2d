"""Abstract domains: intervals and boxes of real numbers, with open, closed and infinite endpoints."""

from provenn.domains.box import Box
from provenn.domains.interval import Interval

__all__ = ["Box", "Interval"]
