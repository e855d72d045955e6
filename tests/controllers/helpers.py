"""Helpers that run a controller from Python."""

from dataclasses import dataclass

import numpy as np

from controllers import Controller, Memory, Rule, kernel


@dataclass(frozen=True)
class RecordingRule(Rule):
    """Keeps the last reward, so that a test can read what a credit scheme assigned."""

    def memory(self, search):
        return Memory(reward=0.0)

    @staticmethod
    @kernel
    def select(memory, search):
        return 0

    @staticmethod
    @kernel
    def update(memory, search, arm, reward, feedback):
        memory.reward = reward


def start_rule(rule, n_operators, seed=0):
    return Controller(rule=rule).start(n_operators, seed=seed)


def estimate_probabilities(state, draws=20_000):
    """Estimate the current selection probabilities."""
    counts = np.bincount([state.select() for _ in range(draws)], minlength=state.search.n_operators)
    return counts / draws


def run_steps(state, get_reward, steps):
    """Run a loop and return the operators chosen."""
    chosen = []
    for step in range(steps):
        chosen.append(state.select())
        state.update(chosen[-1], get_reward(chosen[-1]), progress=step / steps)
    return np.array(chosen)
