"""Small problems with known answers, on which to check and compare controllers."""

from solvers.testbeds.genetic import GeneticAlgorithm
from solvers.testbeds.one_plus_lambda import OnePlusLambda
from solvers.testbeds.problems import LongPath, OneMax, RoyalRoad
from solvers.testbeds.thierens import Bandit, Thierens

__all__ = [
    "Bandit",
    "GeneticAlgorithm",
    "LongPath",
    "OneMax",
    "OnePlusLambda",
    "RoyalRoad",
    "Thierens",
]
