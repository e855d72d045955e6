"""Fusion ART over a state, an operator and a reward (Teng et al. 2016, section 3.4).

State and reward are complement-coded as (x, 1 − x). An action template is one-hot, and stays so
under any positive action vigilance, so a node stores only the index of its operator.
`screening` narrows each search to a few candidates, which are then evaluated in double precision.
"""

import math

from controllers import rng
from controllers.compilation import FloatArray, Memory, borrowing_kernel, inline_kernel
from controllers.compilation.intrinsics import to_unsigned
from controllers.falcon import screening
from controllers.parts import Search
from controllers.rng import find_argmax

_MATCH_STEP = 0.001  # ψ
_TOLERANCE = 1e-12
_DEFAULT_VALUE = 0.5
_STATE, _ACTION, _REWARD = range(3)


@inline_kernel
def _match_state(network: Memory, node: int, features: FloatArray) -> tuple[float, float]:
    """Return the state's match m with `node`, and its term of the choice function T."""
    template, n_features, overlap = network.states[node], len(features), 0.0
    complement = template[n_features:]
    for i in range(n_features):
        overlap += min(features[i], template[i]) + min(1.0 - features[i], complement[i])
    score = network.contribution[_STATE] * overlap / (network.choice + network.sizes[node])
    return overlap / n_features + _TOLERANCE, score


@inline_kernel
def _compute_reward_overlap(network: Memory, node: int, reward: float) -> float:
    overlap: float = min(reward, network.rewards[node, 0]) + min(
        1.0 - reward, network.rewards[node, 1]
    )
    return overlap


@inline_kernel
def _compute_reward_score(network: Memory, node: int, reward: float) -> float:
    size = network.choice + network.rewards[node, 0] + network.rewards[node, 1]
    score: float = (
        network.contribution[_REWARD] * _compute_reward_overlap(network, node, reward) / size
    )
    return score


@borrowing_kernel
def learn_sample(network: Memory, features: FloatArray, operator: int, reward: float) -> None:
    """LEARN mode: refine the best node that resonates with the sample, or commit a new one."""
    screening.compute_overlaps(network.screen, features)
    min_overlap = network.vigilance * len(features)
    screened_count = screening.find_matching_nodes(network.screen, network, min_overlap)
    match, score, candidates = network.match, network.score, network.candidates
    vigilance, n_candidates = network.vigilance, 0
    same_action = network.contribution[_ACTION] / (network.choice + 1.0)
    for node in candidates[:screened_count]:
        match[node], score[node] = _match_state(network, node, features)
        if match[node] >= vigilance:
            score[node] += _compute_reward_score(network, node, reward)
            score[node] += same_action * (network.operators[node] == operator)
            candidates[n_candidates] = node
            n_candidates += 1
    while n_candidates > 0:
        winner = candidates[0]
        for node in candidates[:n_candidates]:
            winner = node if score[node] > score[winner] else winner
        if network.operators[winner] == operator:
            if (
                _compute_reward_overlap(network, winner, reward) + _TOLERANCE
                >= network.reward_vigilance
            ):
                _update_template(network, winner, features, reward, network.learning_rate)
                return
            if match[winner] >= 1.0:  # identical state with a different reward
                _commit_node(network, winner, features, operator, reward)
                return
        vigilance = min(match[winner] + _MATCH_STEP, 1.0)  # match tracking
        remaining, n_candidates = candidates[:n_candidates], 0
        for node in remaining:
            if node != winner and match[node] >= vigilance:
                candidates[n_candidates] = node
                n_candidates += 1
    _commit_node(network, _allocate_node(network), features, operator, reward)


@borrowing_kernel
def _allocate_node(network: Memory) -> int:
    """Return an uncommitted node or, in a full network, the least recently updated one."""
    node: int = network.n_nodes
    if node < len(network.operators):
        network.n_nodes += 1
        return node
    oldest: int = network.newer[-1]
    return oldest


@inline_kernel
def _mark_newest(network: Memory, node: int) -> None:
    """Move `node` to the end of the circular list by update time, whose head is the last index."""
    older, newer = network.older, network.newer
    head = len(newer) - 1
    newer[older[node]], older[newer[node]] = newer[node], older[node]
    older[node], newer[node] = older[head], head
    newer[older[head]] = node
    older[head] = node


@borrowing_kernel
def _commit_node(
    network: Memory, node: int, features: FloatArray, operator: int, reward: float
) -> None:
    network.states[node].fill(1.0)
    network.rewards[node].fill(1.0)
    network.operators[node] = operator
    _update_template(network, node, features, reward, 1.0)


@borrowing_kernel
def _update_template(
    network: Memory, node: int, features: FloatArray, reward: float, rate: float
) -> None:
    """Template learning: w ← (1 − β)·w + β·min(x, w)."""
    template, size = network.states[node], 0.0
    complement = template[len(features) :]
    for i in range(len(features)):
        size += _update_weight(template, i, features[i], rate)
        size += _update_weight(complement, i, 1.0 - features[i], rate)
    _update_weight(network.rewards[node], 0, reward, rate)
    _update_weight(network.rewards[node], 1, 1.0 - reward, rate)
    network.sizes[node] = size
    index_node(network, node)


@inline_kernel
def _update_weight(weights: FloatArray, index: int, x: float, rate: float) -> float:
    weight: float = (1.0 - rate) * weights[index] + rate * min(x, weights[index])
    weights[index] = weight
    return weight


@borrowing_kernel
def index_node(network: Memory, node: int) -> None:
    """Register a new or changed `node` with the screen, and as the most recently updated one."""
    # The state's contribution does not change the order of the nodes, unless it is 0.
    factor = (network.contribution[_STATE] > 0.0) / (network.choice + network.sizes[node])
    screening.store_node(
        network.screen, node, network.states[node], network.operators[node], factor
    )
    network.direct_scores[node] = _compute_reward_score(network, node, 1.0)
    _mark_newest(network, node)


@inline_kernel
def _screen_for_selection(network: Memory, features: FloatArray) -> None:
    screening.compute_overlaps(network.screen, features)
    screening.compute_score_bounds(network.screen, network.perform_vigilance * len(features))


@borrowing_kernel
def select_direct(network: Memory, search: Search) -> int:
    """PERFORM mode by direct access: return the arm of the best node for the state and reward 1."""
    _screen_for_selection(network, search.features)
    # The action field is all ones, which adds the same to every node.
    reward_scores, operators, arms = network.direct_scores, network.operators, search.arms
    lower_scores, upper_scores = network.screen.lower_scores, network.screen.upper_scores
    unit, threshold, count = network.contribution[_STATE] / screening.SCORE_SCALE, -math.inf, 0
    for node in range(network.n_nodes):
        lower_score = unit * lower_scores[node] + reward_scores[node]
        if lower_score > threshold and lower_scores[node] > 0 and arms[operators[node]] >= 0:
            threshold = lower_score
    for node in range(network.n_nodes):
        upper_score = unit * upper_scores[node] + reward_scores[node]
        if upper_score >= threshold and upper_scores[node] >= 0 and arms[operators[node]] >= 0:
            match, score = _match_state(network, node, search.features)
            network.candidates[count], network.score[count] = node, score + reward_scores[node]
            count += match >= network.perform_vigilance
    if count == 0:
        return rng.below(search.random, search.n_arms)
    winner = network.candidates[find_argmax(network.score[:count], search.random)]
    arm: int = arms[operators[winner]]
    return arm


@borrowing_kernel
def read_values(network: Memory, features: FloatArray) -> None:
    """Set `network.values`: each operator's Q, from its node that best matches `features`."""
    _screen_for_selection(network, features)
    screen, values, best_score = network.screen, network.values, network.best_score
    values.fill(_DEFAULT_VALUE)
    best_score.fill(-1.0)
    for candidate in network.candidates[: screening.find_best_nodes(screen, network)]:
        node = to_unsigned(candidate)
        operator = to_unsigned(network.operators[node])
        # A sole candidate wins unevaluated, if its lower bound shows that it is eligible.
        if screen.candidate_counts[operator] > 1 or screen.lower_scores[node] == 0:
            match, score = _match_state(network, node, features)
            if score <= best_score[operator] or match < network.perform_vigilance:
                continue
            best_score[operator] = score
        low, size = network.rewards[node, 0], network.rewards[node, 0] + network.rewards[node, 1]
        values[operator] = low / size if size > 0.0 else _DEFAULT_VALUE
