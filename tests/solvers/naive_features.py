"""Teng's state features straight from their definitions, for positive costs."""

from itertools import combinations

import numpy as np


def compute_gap(a, b):
    return abs(a - b) / max(a, b)


def compute_population_features(members, costs):
    pairs = list(combinations(range(len(costs)), 2))
    return [
        np.mean([np.mean(members[i] != members[j]) for i, j in pairs]),
        np.mean([compute_gap(costs[i], costs[j]) for i, j in pairs]),
    ]


def compute_parent_features(members, costs, first, second):
    parents = better, worse = sorted([first, second], key=lambda parent: costs[parent])
    others = [member for member in range(len(costs)) if member not in parents]
    return [
        np.mean(members[better] != members[worse]),
        (costs[worse] - costs[better]) / costs[worse],
        *(np.mean(members[others] != members[parent]) for parent in parents),
        *(
            np.mean([compute_gap(costs[parent], costs[other]) for other in others])
            for parent in parents
        ),
    ]
