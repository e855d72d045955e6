"""Named controllers."""

import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from controllers.blacksmith import Blacksmith
from controllers.checks import check_choice
from controllers.controller import Auto, Controller
from controllers.credit import Compass, Improvement, ParetoDominance, ParetoRank
from controllers.falcon.rule import Falcon
from controllers.rules.bandits import DMAB, UCB, SlidingMAB
from controllers.rules.fixed import Uniform
from controllers.rules.idle_bonus import MAB2, MAB2Stuck
from controllers.rules.probability import AdaptivePursuit, APGain, ProbabilityMatching
from controllers.rules.q_learning import QLearning
from controllers.rules.ranks import AUC, FRRMAB, SumOfRanks
from controllers.windows import Window

_LAST_TEN = Window("average", 10)
_MAX_OF_TEN = Window("extreme", 10)
# The credit schemes already smooth over a window, so the rule does not smooth again.
_MATCHING = ProbabilityMatching(adaptation=1)

# Maturana et al. 2012, section 7.4.5: each credit scheme with each rule, under Blacksmith.
_MANAGED_PRESETS = {
    f"{credit_name}-{rule_name}": Controller(credit=credit, rule=rule, manager=Blacksmith())
    for credit_name, credit in {
        "c": Compass(w1=_LAST_TEN, w2=_LAST_TEN, normalize=True),
        "pd": ParetoDominance(),
        "pr": ParetoRank(),
    }.items()
    for rule_name, rule in {
        "r": Uniform(),
        "pm": _MATCHING,
        "m2": MAB2(),
        "m2d": MAB2Stuck(),
    }.items()
}

PRESETS: Mapping[str, Controller] = MappingProxyType(
    {
        "auto": Controller(rule=Auto()),
        "uniform": Controller(),
        # Maturana et al. 2012, section 7.3
        "compass": Controller(credit=Compass(per="scans"), rule=_MATCHING),
        "ex-dmab": Controller(credit=Improvement(w1=_MAX_OF_TEN), rule=DMAB(threshold=100)),
        "excodymab": Controller(
            credit=Compass(w1=_MAX_OF_TEN, w2=Window("average", 50), per="scans"),
            rule=DMAB(scale=7, threshold=1),
        ),
        **_MANAGED_PRESETS,
        # Teng et al. 2016, section 5.1; with their four operators the floor is 0.05
        "pm": Controller(rule=ProbabilityMatching(exploration=0.2)),
        "ap": Controller(rule=AdaptivePursuit(exploration=0.2)),
        "mab": Controller(rule=UCB(scale=math.sqrt(2))),
        "q-learning": Controller(rule=QLearning()),
        # Other literature, and the papers' future work
        "apgain": Controller(rule=APGain()),
        "sliding-mab": Controller(rule=SlidingMAB()),
        "sum-of-ranks": Controller(rule=SumOfRanks()),
        "auc": Controller(rule=AUC()),
        "frrmab": Controller(rule=FRRMAB()),
        "falcon": Controller(rule=Falcon(max_nodes=500)),
        "compass-schedule": Controller(
            credit=Compass(theta=0, final_theta=math.pi / 2), rule=_MATCHING
        ),
    }
)


def preset(name: str, **overrides: Any) -> Controller:
    """Return a controller of `PRESETS`, with any of its own or its parts' settings replaced.

    Examples
    --------
    >>> controller = preset("excodymab", scale=5, threshold=3, w1=Window("average", 50))
    """
    check_choice("preset", name, PRESETS)
    return PRESETS[name].replace(**overrides)
