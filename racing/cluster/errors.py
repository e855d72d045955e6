"""Errors about Ray, in a module that can be imported without it."""

import importlib.util

from racing.errors import RacingError

TOKEN_ADVICE = (
    "Put the cluster's token in RAY_AUTH_TOKEN, or name its file in RAY_AUTH_TOKEN_PATH. "
    "For a cluster without one, set RAY_AUTH_MODE=disabled."
)


class ClusterError(RacingError):
    """Ray is missing or unreachable, or cannot provide what the experiment needs."""


def require_ray(*extra_modules: str) -> None:
    for name in ("ray", *extra_modules):
        if importlib.util.find_spec(name) is None:
            raise ClusterError(f'{name} is not installed. Get it with: pip install "ray[default]"')
