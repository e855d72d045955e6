"""Adaptive operator selection: credit schemes, selection rules and operator management."""

from controllers.blacksmith import Blacksmith
from controllers.compilation import Memory, kernel
from controllers.controller import Auto, Controller
from controllers.credit import Compass, Improvement, ParetoDominance, ParetoRank
from controllers.falcon.network import Network
from controllers.falcon.rule import Falcon
from controllers.feedback import Feedback
from controllers.parts import Credit, Rule, Search
from controllers.presets import PRESETS, preset
from controllers.profile import Profile
from controllers.rules.bandits import DMAB, UCB, SlidingMAB
from controllers.rules.climb_and_kick import ClimbAndKick
from controllers.rules.fixed import FixedWeights, Uniform
from controllers.rules.idle_bonus import MAB2, MAB2Stuck
from controllers.rules.probability import AdaptivePursuit, APGain, ProbabilityMatching
from controllers.rules.q_learning import QLearning
from controllers.rules.ranks import AUC, FRRMAB, SumOfRanks
from controllers.samples import Samples
from controllers.state import State, focus, needs_diversity, needs_features, observe, select, update
from controllers.windows import Window

__all__ = [
    "AUC",
    "DMAB",
    "FRRMAB",
    "MAB2",
    "PRESETS",
    "UCB",
    "APGain",
    "AdaptivePursuit",
    "Auto",
    "Blacksmith",
    "ClimbAndKick",
    "Compass",
    "Controller",
    "Credit",
    "Falcon",
    "Feedback",
    "FixedWeights",
    "Improvement",
    "MAB2Stuck",
    "Memory",
    "Network",
    "ParetoDominance",
    "ParetoRank",
    "ProbabilityMatching",
    "Profile",
    "QLearning",
    "Rule",
    "Samples",
    "Search",
    "SlidingMAB",
    "State",
    "SumOfRanks",
    "Uniform",
    "Window",
    "focus",
    "kernel",
    "needs_diversity",
    "needs_features",
    "observe",
    "preset",
    "select",
    "update",
]
