"""Satisfiability: read or generate a formula, and minimise its false clauses."""

from solvers.sat.crossover_ea import CrossoverEA
from solvers.sat.dimacs import read
from solvers.sat.formula import Formula
from solvers.sat.generators import flat_graph, random_ksat
from solvers.sat.local_search import LocalSearchEA

__all__ = ["CrossoverEA", "Formula", "LocalSearchEA", "flat_graph", "random_ksat", "read"]
