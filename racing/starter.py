"""Tunes simulated annealing on the Rastrigin function. Put your own algorithm in its place."""

import math
import random
from typing import Any

from racing import Choice, Real, Study


def target(config: dict[str, Any], instance: int, seed: int) -> float:
    """Run the algorithm once and return its cost: lower is better."""
    rng = random.Random(seed)  # draw all randomness from the seed
    point = [rng.uniform(-5, 5) for _ in range(instance)]
    for step in range(1, 2001):
        i = rng.randrange(instance)
        proposal = point[i] + rng.gauss(0, config["step_size"])
        # config holds only the active parameters: there is no temperature under "greedy".
        temperature = config["temperature"] / step if config["accept"] == "anneal" else 0
        if compute_term(proposal) - compute_term(point[i]) <= temperature * rng.expovariate(1):
            point[i] = proposal
    return sum(map(compute_term, point))


def compute_term(x: float) -> float:
    return x * x + 10 - 10 * math.cos(2 * math.pi * x)


study = Study(
    target=target,
    # Real and Integer are ranges; Choice and Ordinal are lists, without and with an order.
    space={
        "step_size": Real(0.01, 10, log=True),
        "accept": Choice(["greedy", "anneal"]),
        "temperature": Real(0.1, 10_000, log=True, when="accept == 'anneal'"),
    },
    # Instances are any picklable objects; here, dimensions. For files, list their paths and
    # give load= a function that reads one: each worker then reads each file once.
    train=range(10, 50, 2),
    test=range(11, 50, 2),  # optional, and used only to report on the winner
    budget=500,  # training runs
    default={"step_size": 0.2, "accept": "greedy"},  # optional: the configuration to beat
    timeout=60,  # optional: seconds after which a run is ended
)
