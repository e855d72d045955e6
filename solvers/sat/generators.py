"""Random instances: uniform k-SAT and the colouring of flat graphs."""

from itertools import combinations
from math import ceil, comb, lcm

import numpy as np

from controllers.compilation import Array
from solvers.run import check_count, check_seed
from solvers.sat.formula import MAX_CLAUSES, MAX_LITERALS, MAX_VARIABLES, Formula

_SHUFFLE_ROUNDS = 50


def random_ksat(n_variables: int, n_clauses: int, *, k: int = 3, seed: int = 0) -> Formula:
    """Draw clauses of `k` distinct variables, each negated with probability 1/2.

    The formula need not be satisfiable. For k = 3 the hardest ones have about 4.26 clauses
    for each variable.
    """
    check_count("n_variables", n_variables, 1, MAX_VARIABLES)
    check_count("k", k, 1, n_variables)
    check_count("n_clauses", n_clauses, 0, min(MAX_CLAUSES, MAX_LITERALS // k))
    rng = np.random.default_rng(check_seed(seed))
    variables = np.empty((n_clauses, k), np.int32)
    # Floyd's sampling without replacement, on all clauses at once.
    for column, highest in enumerate(range(n_variables - k + 1, n_variables + 1)):
        drawn = rng.integers(1, highest, n_clauses, endpoint=True)
        taken = (variables[:, :column] == drawn[:, None]).any(axis=1)
        variables[:, column] = np.where(taken, highest, drawn)
    return _create_formula(n_variables, variables * rng.choice((-1, 1), variables.shape))


def flat_graph(n_vertices: int, n_edges: int, *, colours: int = 3, seed: int = 0) -> Formula:
    """Encode the colouring of a random flat graph; the formula is always satisfiable.

    The vertices fall into hidden colour classes of equal size. The edges are spread evenly over the
    pairs of classes, and a vertex's edges to a class are at most one more than the rounded-up mean.
    As in SATLIB's flat family, variable ``colours * vertex + colour + 1`` gives a vertex a colour,
    both counted from 0; ``flat_graph(200, 479)`` has the size of its flat200 instances.
    """
    check_count("colours", colours, 2, 50)
    max_vertices = min(MAX_VARIABLES // colours, MAX_CLAUSES // (1 + comb(colours, 2)))
    check_count("n_vertices", n_vertices, colours, max_vertices)
    max_edges = comb(colours, 2) * (n_vertices // colours) ** 2
    check_count("n_edges", n_edges, 0, min(max_edges, MAX_CLAUSES // colours))
    rng = np.random.default_rng(check_seed(seed))
    edges = _sample_flat_edges(n_vertices, n_edges, colours, rng)
    has_colour = np.arange(1, n_vertices * colours + 1).reshape(n_vertices, colours)
    not_two_colours = -has_colour[:, list(combinations(range(colours), 2))].reshape(-1, 2)
    ends_differ = -has_colour[edges].transpose(0, 2, 1).reshape(-1, 2)
    return _create_formula(has_colour.size, has_colour, not_two_colours, ends_differ)


def _sample_flat_edges(
    n_vertices: int, n_edges: int, colours: int, rng: np.random.Generator
) -> Array:
    classes = np.array_split(rng.permutation(n_vertices), colours)
    edges_per_pair, extra = divmod(n_edges, comb(colours, 2))
    groups = []
    for pair, (first, second) in enumerate(combinations(classes, 2)):
        left, right = _sample_bipartite_edges(
            len(first), len(second), edges_per_pair + (pair < extra), rng
        )
        ends = rng.permutation(first)[left], rng.permutation(second)[right]
        groups.append(np.column_stack(ends))
    # Sorted, so that the clause order does not reveal the colour classes.
    return np.unique(np.sort(np.concatenate(groups), axis=1), axis=0)


def _sample_bipartite_edges(
    n_left: int, n_right: int, n_edges: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Sample distinct edges between two vertex sets: distributed evenly, then shuffled."""
    edge = np.arange(n_edges)
    left, right = edge % n_left, (edge + edge // lcm(n_left, n_right)) % n_right
    for _ in range(_SHUFFLE_ROUNDS):
        _move_ends(left, right, n_left, rng)
        _move_ends(right, left, n_right, rng)
        pairs = rng.permutation(n_edges)[: n_edges // 2 * 2].reshape(2, -1)
        pairs = pairs[:, _is_unique_after_move(right, left, pairs, right[pairs[::-1]]).all(axis=0)]
        right[pairs] = right[pairs[::-1]]
    return left, right


def _move_ends(
    ends: Array, opposite_ends: Array, n_vertices: int, rng: np.random.Generator
) -> None:
    """Move some `ends` to distinct random vertices whose degree is at most the rounded-up mean."""
    # Few at a time: one for each vertex would even the degrees out.
    edges = rng.permutation(len(ends))[: n_vertices // 8 + 1]
    targets = rng.permutation(n_vertices)[: len(edges)]
    below_mean_degree = np.bincount(ends, minlength=n_vertices)[targets] <= ceil(
        len(ends) / n_vertices
    )
    allowed = below_mean_degree & _is_unique_after_move(ends, opposite_ends, edges, targets)
    ends[edges[allowed]] = targets[allowed]


def _is_unique_after_move(ends: Array, opposite_ends: Array, edges: Array, targets: Array) -> Array:
    """Return whether each edge, moved to its target, differs from all current and proposed ones."""
    proposed = opposite_ends[edges] << 32 | targets
    keys = np.sort(np.append(proposed, opposite_ends << 32 | ends))
    return ~np.isin(proposed, keys[1:][keys[1:] == keys[:-1]])


def _create_formula(n_variables: int, *tables: Array) -> Formula:
    """Create a formula from `tables` that have one clause in each row."""
    literals = np.concatenate([table.ravel() for table in tables])
    lengths = np.concatenate([np.full(len(table), table.shape[1]) for table in tables])
    return Formula._from_arrays(n_variables, literals, lengths)
