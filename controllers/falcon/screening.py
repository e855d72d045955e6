"""Bounds on every node's match in 16-bit arithmetic, so that `art` evaluates only a few nodes.

A step compares the state with all templates. Rounded up to 16 bits, they are a quarter of the size
and fill wider vectors. The rounding error is bounded, so screening never changes a decision.
Templates are stored with a column for each node, and padded to whole words of a bit mask.
"""

import numpy as np

from controllers.compilation import FloatArray, Memory, borrowing_kernel, inline_kernel
from controllers.compilation.intrinsics import count_trailing_zeros, to_unsigned
from controllers.compilation.simd import allocate_aligned, compute_less_mask

SCORE_SCALE = 16_000  # a score, overlap / (α + size), is at most 1
_MAX_INT16 = 2**15 - 1
_WORD_BITS = 64
_ROWS_PER_PASS = 6  # summed in registers before the totals are stored
_MAX_MASKED_OPERATORS = 16  # up to here, a vector pass for each is faster than one scalar pass
_NO_NODE = -1


def create_screen(capacity: int, n_operators: int, n_features: int) -> Memory:
    column_count = capacity + -capacity % _WORD_BITS
    row_count = 2 * n_features + -2 * n_features % _ROWS_PER_PASS
    # Each weight is rounded up by at most one unit; one more covers floating-point rounding.
    max_error = 2 * n_features + 1
    screen = Memory(
        scale=float((_MAX_INT16 - max_error) // n_features),
        max_error=max_error,
        word_count=0,
        weights=allocate_aligned((row_count, column_count), np.int16),
        score_factors=allocate_aligned((column_count,), np.float32),
        **{
            name: allocate_aligned((column_count,), np.int16)
            for name in ("operators", "overlaps", "margins", "lower_scores", "upper_scores")
        },
        thresholds=np.zeros(n_operators, np.int16),
        candidate_counts=np.zeros(n_operators, np.int32),
        query=np.zeros(row_count, np.int16),
        is_current=False,
    )
    screen.operators.fill(_NO_NODE)
    return screen


@inline_kernel
def _round_up(value: float) -> int:
    """Return an integer in (`value`, `value` + 1], for a `value` that is not negative."""
    return int(value) + 1


@inline_kernel
def store_node(
    screen: Memory, node: int, template: FloatArray, operator: int, score_factor: float
) -> None:
    """Store a node whose score is `score_factor` × its overlap."""
    weights, scale = screen.weights, screen.scale
    for row in range(len(template)):
        weights[row, to_unsigned(node)] = _round_up(template[row] * scale)
    # The cap keeps scores within 16 bits. Each row adds at least 1 to a rounded overlap, so a
    # capped upper bound is still at least `SCORE_SCALE`.
    factor = min(score_factor / scale, 1.0 / len(template)) * SCORE_SCALE
    screen.score_factors[node] = factor
    screen.margins[node] = _round_up(factor * screen.max_error) + 1
    screen.operators[node] = min(operator, _MAX_INT16)
    screen.word_count = max(screen.word_count, node // _WORD_BITS + 1)
    screen.is_current = False


@borrowing_kernel
def compute_overlaps(screen: Memory, features: FloatArray) -> None:
    """Bound each node's overlap with `features` from above, unless neither has changed.

    Online learning presents each state twice: to select, and then to learn from the outcome.
    """
    query, scale, is_current = screen.query, screen.scale, screen.is_current
    for i in range(len(features)):
        low, high = _round_up(features[i] * scale), _round_up((1.0 - features[i]) * scale)
        is_current &= (query[i] == low) & (query[len(features) + i] == high)
        query[i], query[len(features) + i] = low, high
    if is_current:
        return
    overlaps, weights, column_count = screen.overlaps, screen.weights, _count_columns(screen)
    for node in range(column_count):
        overlaps[node] = 0
    for row in range(0, len(query), _ROWS_PER_PASS):
        x0, x1, x2 = query[row], query[row + 1], query[row + 2]
        x3, x4, x5 = query[row + 3], query[row + 4], query[row + 5]
        w0, w1, w2 = weights[row], weights[row + 1], weights[row + 2]
        w3, w4, w5 = weights[row + 3], weights[row + 4], weights[row + 5]
        for node in range(column_count):
            first = min(x0, w0[node]) + min(x1, w1[node]) + min(x2, w2[node])
            overlaps[node] += first + min(x3, w3[node]) + min(x4, w4[node]) + min(x5, w5[node])
    screen.is_current = True


@inline_kernel
def _count_columns(screen: Memory) -> int:
    column_count: int = screen.word_count * _WORD_BITS
    return column_count


@borrowing_kernel
def find_matching_nodes(screen: Memory, network: Memory, min_overlap: float) -> int:
    """Write the nodes that may reach `min_overlap` to `network.candidates`; return their number."""
    candidates, count = network.candidates, 0
    bound = _compute_overlap_bound(screen, min_overlap)
    for word in range(screen.word_count):
        mask = _compute_node_mask(screen.overlaps, word, bound, network.n_nodes)
        while mask:
            candidates[count] = word * _WORD_BITS + count_trailing_zeros(mask)
            count, mask = count + 1, mask & (mask - 1)
    return count


@inline_kernel
def _compute_overlap_bound(screen: Memory, min_overlap: float) -> np.int16:
    """Return a value that `overlaps` reaches for every node that reaches `min_overlap`."""
    return np.int16(min_overlap * screen.scale - 1)


@inline_kernel
def _compute_node_mask(values: np.ndarray, word: int, bound: np.int16, node_count: int) -> int:
    """Return a bit for each committed node of `word` whose value is at least `bound`."""
    mask, remaining = ~compute_less_mask(values, word, bound), node_count - word * _WORD_BITS
    return mask if remaining >= _WORD_BITS else mask & ((1 << remaining) - 1)


@borrowing_kernel
def compute_score_bounds(screen: Memory, min_overlap: float) -> None:
    """Bound each node's score, in units of 1 / `SCORE_SCALE`.

    The lower bound is 0 if the node may miss `min_overlap`, and the upper one −1 if it does.
    """
    overlaps, factors = screen.overlaps, screen.score_factors
    lower_scores, upper_scores = screen.lower_scores, screen.upper_scores
    margins = screen.margins
    possible_bound = _compute_overlap_bound(screen, min_overlap)
    certain_bound = np.int16(min(possible_bound + screen.max_error + 2, _MAX_INT16))
    zero, excluded = np.int16(0), np.int16(-1)
    for node in range(_count_columns(screen)):
        overlap = overlaps[node]
        score = np.int16(np.float32(overlap) * factors[node])
        lower, upper = max(np.int16(score - margins[node]), zero), np.int16(score + 2)
        lower_scores[node] = lower if overlap >= certain_bound else zero
        upper_scores[node] = upper if overlap >= possible_bound else excluded


@borrowing_kernel
def find_best_nodes(screen: Memory, network: Memory) -> int:
    """Write the nodes that may be their operator's best to `network.candidates`; count them."""
    min_threshold = _compute_thresholds(screen, network)
    candidates, operators, count = network.candidates, network.operators, 0
    upper_scores, thresholds = screen.upper_scores, screen.thresholds
    for word in range(screen.word_count):
        mask = _compute_node_mask(upper_scores, word, min_threshold, network.n_nodes)
        while mask:
            node = to_unsigned(word * _WORD_BITS + count_trailing_zeros(mask))
            candidates[to_unsigned(count)], mask = node, mask & (mask - 1)
            count += upper_scores[node] >= thresholds[to_unsigned(operators[node])]
    screen.candidate_counts.fill(0)
    for node in candidates[:count]:
        screen.candidate_counts[to_unsigned(operators[to_unsigned(node)])] += 1
    return count


@inline_kernel
def _compute_thresholds(screen: Memory, network: Memory) -> np.int16:
    """Store each operator's highest lower bound, and return a value that none of them is below."""
    lower_scores, thresholds, operators = screen.lower_scores, screen.thresholds, screen.operators
    if len(thresholds) > _MAX_MASKED_OPERATORS:
        thresholds.fill(0)
        for node in range(network.n_nodes):
            index = to_unsigned(network.operators[node])
            thresholds[index] = max(thresholds[index], lower_scores[node])
        return np.int16(0)
    min_threshold = np.int16(_MAX_INT16)
    for operator in range(len(thresholds)):
        threshold, tag = np.int16(_NO_NODE), np.int16(operator)
        for node in range(_count_columns(screen)):
            score = lower_scores[node]
            threshold = max(threshold, score if operators[node] == tag else np.int16(_NO_NODE))
        thresholds[operator] = threshold
        if threshold != _NO_NODE:
            min_threshold = min(min_threshold, threshold)
    return min_threshold
