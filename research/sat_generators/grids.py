"""Square grid graphs, and random walks on them."""

import numpy as np

# Unit steps on a grid whose cells are complex numbers.
DIRECTIONS = (1, 1j, -1, -1j)


def build_grid(side: int) -> tuple[list[tuple[int, int]], list[list[int]]]:
    """Return the edges and adjacency lists of a `side` × `side` grid in row-major order."""
    cells = range(side**2)
    edges = [(a, b) for a in cells for b in (a + 1, a + side) if b in cells]
    edges = [(a, b) for a, b in edges if b - a == side or b % side]
    return edges, [[sum(edge) - cell for edge in edges if cell in edge] for cell in cells]


def sample_disjoint_walks(
    neighbours: list[list[int]], count: int, max_length: int, rng: np.random.Generator
) -> list[list[int]]:
    """Sample `count` disjoint self-avoiding walks. A walk without a free neighbour ends early."""
    walks, unvisited = [], set(range(len(neighbours)))
    for _ in range(count):
        walk: list[int] = []
        candidates = {cell for cell in unvisited if unvisited.intersection(neighbours[cell])}
        while candidates and len(walk) < max_length:
            walk.append(rng.choice(sorted(candidates)))
            unvisited.remove(walk[-1])
            candidates = unvisited.intersection(neighbours[walk[-1]])
        walks.append(walk)
    return walks
