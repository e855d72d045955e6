"""The trained policy that `LocalSearchEA` passes to `auto`; `research.auto` trains it."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from controllers.rules.roles import DIVERSIFICATION, LOCAL_SEARCH, MERGE
from solvers.sat.policy.rule import Policy

ROLES = (MERGE, MERGE, LOCAL_SEARCH, LOCAL_SEARCH, DIVERSIFICATION, LOCAL_SEARCH)
# Each operator's score gets its bias, and all are then multiplied by the sharpness.
BIASES = (-0.42, -1.12, -0.03, -0.76, -0.04, -0.82)
SHARPNESS = 1.24

# Read on import, which is when a tuning run verifies that the file is unchanged.
with np.load(Path(__file__).with_name("policy.npz")) as _stored:
    _WEIGHTS = tuple(_stored.values())


@lru_cache
def create_policy(biases: tuple[float, ...] = BIASES, sharpness: float = SHARPNESS) -> Policy:
    first, second, last = (layer.copy() for layer in _WEIGHTS)
    last[0] += biases
    return Policy(ROLES, (first, second, sharpness * last))
