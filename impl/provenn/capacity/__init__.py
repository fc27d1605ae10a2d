"""Convolutional arithmetic circuits, and certified lower bounds on the width of an equivalent shallow one.

This follows Bentkamp's Isabelle development "Expressiveness of Deep Learning". Docstrings name its
definitions and lemmas after "Isabelle:".
"""

from provenn.capacity.certificate import Certificate, Diagonal, Minor
from provenn.capacity.check import CheckResult, check_certificate
from provenn.capacity.circuit import Circuit, Conv, Input, Pool, count_weights, insert_weights
from provenn.capacity.growth import GrowthRow, build_growth_table, plot_growth
from provenn.capacity.models import Architecture, deep_model, shallow_model
from provenn.capacity.probability import draw_weights, failure_probability
from provenn.capacity.search import certify_capacity
from provenn.capacity.tensor import evaluate, matricize, tensors
from provenn.capacity.theorem import polynomial, submatrix, witness

__all__ = [
    "Architecture",
    "Certificate",
    "CheckResult",
    "Circuit",
    "Conv",
    "Diagonal",
    "GrowthRow",
    "Input",
    "Minor",
    "Pool",
    "build_growth_table",
    "certify_capacity",
    "check_certificate",
    "count_weights",
    "deep_model",
    "draw_weights",
    "evaluate",
    "failure_probability",
    "insert_weights",
    "matricize",
    "plot_growth",
    "polynomial",
    "shallow_model",
    "submatrix",
    "tensors",
    "witness",
]
