"""The quadratic assignment problem: instances, QAPLIB files and a memetic algorithm."""

from solvers.qap.instance import Instance, random_structured, random_uniform
from solvers.qap.memetic import Memetic
from solvers.qap.qaplib import Solution, read, read_solution

__all__ = [
    "Instance",
    "Memetic",
    "Solution",
    "random_structured",
    "random_uniform",
    "read",
    "read_solution",
]
