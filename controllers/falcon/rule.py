"""FL-FALCON as a selection rule: offline training, PERFORM mode and online learning."""

from dataclasses import dataclass, fields, replace
from os import PathLike
from pathlib import Path

import numpy as np

from controllers import rng
from controllers.checks import check_choice, check_integer, check_real, check_type
from controllers.compilation import FloatArray, Memory, kernel
from controllers.falcon import art, screening
from controllers.falcon.network import Network, read_network, write_network
from controllers.feedback import Feedback
from controllers.parts import Rule, Search
from controllers.rng import find_argmax, find_max
from controllers.samples import Samples
from controllers.state import State

_TD_RATE, _DISCOUNT = 0.5, 0.9
_MIN_EPSILON = 0.005


@dataclass(frozen=True, kw_only=True)
class Falcon(Rule):
    """Choose by the state of the search, with an FL-FALCON network (Teng et al. 2016, 3.4).

    Rewards are clipped to [0, 1].

    Parameters
    ----------
    vigilance, reward_vigilance
        ρ: how closely a sample's state and reward must match a node to be merged into it.
    perform_vigilance
        How closely a node must match the state to take part in a selection.
    choice
        α of the choice function.
    contribution
        γ of the state, the operator and the reward in the choice function.
    learning_rate
        β of template learning.
    readout
        ``"values"`` reads each operator's value from its best-fitting node and selects the highest.
        ``"direct"`` is the paper's single search, in which one high-reward node can always win.
    target
        Learn the ``"reward"``, or ``"q"``: Q ← Q + 0.5·(reward + 0.9·max Q′ − Q)·(1 − Q).
    max_nodes
        In a full network, a new node replaces the least recently updated one.
    online
        Keep learning during the run. If not, the rule only performs.
    epsilon, epsilon_decay
        When online, the probability of a uniform choice, and its decrement per step, to 0.005.
    network
        The nodes to start from; see `train`, `after` and `load`.
    """

    vigilance: float = 0.95
    reward_vigilance: float = 0.9
    perform_vigilance: float = 0.0
    choice: float = 0.1
    contribution: tuple[float, float, float] = (1 / 3, 1 / 3, 1 / 3)
    learning_rate: float = 1.0
    readout: str = "values"
    target: str = "reward"
    max_nodes: int = 10_000
    online: bool = True
    epsilon: float = 0.5
    epsilon_decay: float = 0.0005
    network: Network | None = None
    needs_features = True

    def __post_init__(self) -> None:
        vigilances = ("vigilance", "reward_vigilance", "perform_vigilance")
        for name in (*vigilances, "learning_rate", "epsilon", "epsilon_decay"):
            check_real(name, getattr(self, name), 0, 1)
        check_real("choice", self.choice, 0, 1, exclude_low=True)
        if np.shape(self.contribution) != (3,):
            raise ValueError(f"contribution must be three numbers, not {self.contribution!r}")
        for weight in self.contribution:
            check_real("each contribution", weight, 0, 1)
        object.__setattr__(self, "contribution", tuple(self.contribution))
        check_choice("readout", self.readout, ("values", "direct"))
        check_choice("target", self.target, ("reward", "q"))
        check_choice("online", self.online, (False, True))
        check_integer("max_nodes", self.max_nodes, 1, 100_000)
        if self.network is not None:
            check_type("network", self.network, Network)

    def train(self, samples: Samples, *, seed: int = 0) -> "Falcon":
        """Learn each sample once, in random order; return a rule that performs with the result."""
        if len(samples) == 0:
            raise ValueError("there are no samples to train on")
        order = np.random.default_rng(seed).permutation(len(samples))
        features, next_features, rewards = (
            np.asarray(column, np.float64)[order].clip(0, 1)
            for column in (samples.features, samples.next_features, samples.rewards)
        )
        network = self._create_network_memory(samples.n_operators, features.shape[1])
        _learn_samples(
            network,
            features,
            np.asarray(samples.operators, np.int64)[order],
            rewards,
            next_features,
        )
        return replace(self, network=_extract_network(network), online=False)

    def after(self, state: State) -> "Falcon":
        """Return this rule with the network that a run has learned online."""
        return replace(self, network=_extract_network(state.rule.network))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the settings and the network to a versioned JSON file."""
        if not self.network:
            raise ValueError("there is no network to save; use train() or after() first")
        settings = {item.name: getattr(self, item.name) for item in fields(self)}
        write_network(Path(path), settings, settings.pop("network"))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Falcon":
        """Read a rule that `save` wrote. Nothing in the file is executed."""
        try:
            settings, network = read_network(Path(path))
            return cls(**settings, network=network)
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            raise ValueError(f"{path} is not a valid FALCON file: {error}") from None

    def memory(self, search: Search) -> Memory:
        return Memory(
            network=self._create_network_memory(search.n_operators, len(search.features)),
            direct=self.readout == "direct",
            online=bool(self.online),
            epsilon=float(self.epsilon * self.online),
            epsilon_decay=float(self.epsilon_decay),
            scores=np.zeros(search.n_arms),
            last_features=np.zeros_like(search.features),
            last_operator=-1,
            last_reward=0.0,
        )

    def _create_network_memory(self, n_operators: int, n_features: int) -> Memory:
        """Allocate the settings, templates and buffers for the kernels of `art`."""
        initial = self.network
        if initial and (initial.n_operators, initial.n_features) != (n_operators, n_features):
            raise ValueError(f"{initial} does not match {n_features=}, {n_operators=}")
        n_nodes = len(initial or ())
        capacity = max(self.max_nodes, n_nodes)
        states, rewards = np.zeros((capacity, 2 * n_features)), np.zeros((capacity, 2))
        operators, sizes = np.zeros(capacity, np.int64), np.zeros(capacity)
        if initial:
            states[:n_nodes], rewards[:n_nodes] = initial.states, initial.rewards
            operators[:n_nodes], sizes[:n_nodes] = initial.operators, initial.states.sum(axis=1)
        float_settings = (
            "vigilance",
            "reward_vigilance",
            "perform_vigilance",
            "choice",
            "learning_rate",
        )
        network = Memory(
            **{name: float(getattr(self, name)) for name in float_settings},
            **{name: np.zeros(capacity) for name in ("match", "score", "direct_scores")},
            # A circular list of the committed nodes by update time; any other node links to itself.
            **{name: np.arange(capacity + 1) for name in ("older", "newer")},
            **{name: np.zeros(n_operators) for name in ("values", "best_score")},
            contribution=np.array(self.contribution, np.float64),
            candidates=np.zeros(capacity, np.int64),
            screen=screening.create_screen(capacity, n_operators, n_features),
            learns_q=self.target == "q",
            states=states,
            operators=operators,
            rewards=rewards,
            sizes=sizes,
            n_nodes=n_nodes,
        )
        _index_nodes(network)
        return network

    @staticmethod
    @kernel
    def select(memory: Memory, search: Search) -> int:
        _learn_pending_step(memory, search)
        if rng.uniform(search.random) < memory.epsilon:
            return rng.below(search.random, search.n_arms)
        if memory.direct:
            return art.select_direct(memory.network, search)
        art.read_values(memory.network, search.features)
        values = memory.network.values
        for arm in range(search.n_arms):
            memory.scores[arm] = values[search.operators[arm]]
        return find_argmax(memory.scores, search.random)

    @staticmethod
    @kernel
    def update(memory: Memory, search: Search, arm: int, reward: float, feedback: Feedback) -> None:
        if not memory.online:
            return
        _learn_pending_step(memory, search)
        for i in range(len(search.features)):
            memory.last_features[i] = search.features[i]
        memory.last_operator, memory.last_reward = search.operators[arm], min(max(reward, 0.0), 1.0)
        if memory.epsilon > _MIN_EPSILON:
            memory.epsilon = max(memory.epsilon - memory.epsilon_decay, _MIN_EPSILON)


def _extract_network(network: Memory) -> Network:
    states, operators, rewards = (
        templates[: network.n_nodes].copy()
        for templates in (network.states, network.operators, network.rewards)
    )
    return Network(states.clip(0, 1), operators, rewards.clip(0, 1), len(network.values))


@kernel
def _index_nodes(network: Memory) -> None:
    for node in range(network.n_nodes):
        art.index_node(network, node)


@kernel
def _learn_pending_step(memory: Memory, search: Search) -> None:
    """Learn from the previous step, whose successor state is now known."""
    if memory.last_operator >= 0:
        features, next_features = memory.last_features, search.features
        _learn_step(
            memory.network, features, memory.last_operator, memory.last_reward, next_features
        )
        memory.last_operator = -1


@kernel
def _learn_step(
    network: Memory, features: FloatArray, operator: int, reward: float, next_features: FloatArray
) -> None:
    if network.learns_q:
        art.read_values(network, features)  # first, while its overlaps are still current
        value = network.values[operator]
        art.read_values(network, next_features)
        next_value = find_max(network.values)
        value += _TD_RATE * (reward + _DISCOUNT * next_value - value) * (1.0 - value)
        reward = min(max(value, 0.0), 1.0)
    art.learn_sample(network, features, operator, reward)


@kernel
def _learn_samples(
    network: Memory,
    features: FloatArray,
    operators: np.ndarray,
    rewards: FloatArray,
    next_features: FloatArray,
) -> None:
    for i in range(len(operators)):
        _learn_step(network, features[i], operators[i], rewards[i], next_features[i])
