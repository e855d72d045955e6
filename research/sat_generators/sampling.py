"""Random choices of sizes, signs, clauses and encodings."""

import math
from collections.abc import Callable, Iterable, Sequence
from random import Random

from research.sat_generators.encoding import Encoding


def sample_log_uniform(rng: Random, low: float, high: float) -> int:
    return round(low * math.pow(high / low, rng.random()))


def randomize_signs(rng: Random, variables: Iterable[int]) -> list[int]:
    return [variable if rng.random() < 0.5 else -variable for variable in variables]


def try_add_q_hidden_clause(cnf: Encoding, rng: Random, clause: list[int], q: float) -> bool:
    """Add `clause` with probability `q`^(t − 1) if t ≥ 1 of its literals are planted as true.

    A small `q` keeps the signs from revealing the solution (Jia, Moore and Strain).
    """
    true_count = cnf.count_true(clause)
    is_accepted = true_count > 0 and rng.random() < q ** (true_count - 1)
    if is_accepted:
        cnf.add_clause(*clause)
    return is_accepted


def choose_at_most_encoder(cnf: Encoding, rng: Random) -> Callable[[Sequence[int], int], None]:
    return rng.choice([cnf.add_sequential_counter, cnf.add_totalizer])


def choose_at_most_one_encoder(cnf: Encoding, rng: Random) -> Callable[[Sequence[int]], None]:
    return rng.choice(
        [cnf.add_at_most_one, cnf.add_ladder, lambda literals: cnf.add_totalizer(literals, 1)]
    )
