"""Embeddings, decompositions, trees and cuts of graphs."""

from itertools import combinations, permutations, product
from operator import xor
from random import Random

import numpy as np

from research.sat_generators.encoding import Encoding, PlantedFormula
from research.sat_generators.sampling import choose_at_most_encoder, sample_log_uniform
from research.sat_generators.symbols import SymbolEncoding
from solvers import sat


def generate_hamiltonian_cycle(
    seed: int, *, vertex_count: int = 42, degree: float = 3
) -> PlantedFormula:
    """Encode a Hamiltonian cycle in a sparse random graph that contains a planted one."""
    rng = np.random.default_rng(seed)
    graph = _sample_graph(vertex_count, (degree - 2) / (vertex_count - 3), rng)
    tour = rng.permutation(vertex_count)
    graph[tour, np.roll(tour, 1)] = graph[np.roll(tour, 1), tour] = True
    cycle = np.roll(np.eye(vertex_count, dtype=bool), 1, axis=1)
    return _encode_embedding(cycle | cycle.T, graph, tour)


def generate_subgraph_isomorphism(
    seed: int, *, pattern_size: int = 25, target_size: int = 60, density: float = 0.25
) -> PlantedFormula:
    """Encode the embedding of an induced subgraph into the random graph that it came from."""
    rng = np.random.default_rng(seed)
    graph = _sample_graph(target_size, density, rng)
    image = rng.permutation(target_size)[:pattern_size]
    return _encode_embedding(graph[np.ix_(image, image)], graph, image)


def _sample_graph(vertex_count: int, density: float, rng: np.random.Generator) -> np.ndarray:
    upper = np.triu(rng.random((vertex_count, vertex_count)) < density, 1)
    return upper | upper.T


def _encode_embedding(pattern: np.ndarray, graph: np.ndarray, image: np.ndarray) -> PlantedFormula:
    """Encode an injective homomorphism from `pattern` to `graph`, with `image` planted."""
    cnf = Encoding()
    maps_to = np.array([cnf.add_one_hot(len(graph), vertex) for vertex in image])
    for group in maps_to.T:
        cnf.add_at_most_one(group)
    for (a, b), vertex in product(np.argwhere(pattern), range(len(graph))):
        cnf.add_clause(-maps_to[a, vertex], *maps_to[b, graph[vertex]])
    return cnf.build_planted_formula()


def generate_homomorphism(rng: Random) -> sat.Formula:
    """Encode a homomorphism from a large directed graph with hubs to a small one."""
    cnf, source_size, target_size = (
        SymbolEncoding(rng),
        sample_log_uniform(rng, 70, 220),
        rng.randint(8, 14),
    )
    # The multivalued style allows several images per vertex, which makes the arc clauses trivial.
    cnf.style = rng.choice(["pairwise", "ladder"])
    successors = [
        rng.sample([b for b in range(target_size) if b != a], target_size // 3)
        for a in range(target_size)
    ]
    predecessors = [
        [a for a in range(target_size) if b in successors[a]] for b in range(target_size)
    ]
    images = [cnf.add_symbol(target_size, rng.randrange(target_size)) for _ in range(source_size)]
    values, is_bidirectional = list(map(cnf.decode_symbol, images)), rng.random() < 0.5
    arcs = [
        (u, v) for u, v in permutations(range(source_size), 2) if values[v] in successors[values[u]]
    ]
    weights = [((u + 1) * (v + 1)) ** -0.3 for u, v in arcs]
    for u, v in sorted(set(rng.choices(arcs, weights, k=int(source_size * rng.uniform(2, 3.2))))):
        for source, target, adjacency in [(u, v, successors), (v, u, predecessors)][
            : 1 + is_bidirectional
        ]:
            for image, allowed in zip(images[source], adjacency, strict=True):
                cnf.add_clause(-image, *(images[target][value] for value in allowed))
    return cnf.build_planted_formula()


def generate_treewidth(rng: Random) -> sat.Formula:
    """Encode an elimination order of width k for a partial k-tree."""
    cnf, vertex_count, width = Encoding(), rng.randint(20, 27), rng.randint(6, 9)
    later_neighbours: list[list[int]] = [list(range(v)) for v in range(width + 1)]
    for _ in range(width + 1, vertex_count):
        parent = rng.randrange(width, len(later_neighbours))
        later_neighbours.append(rng.sample([parent, *later_neighbours[parent]], width))
    arc = {
        (u, v): cnf.add_variable(v in later_neighbours[u])
        for u, v in permutations(range(vertex_count), 2)
    }
    before, edge_fraction = {}, rng.uniform(0.9, 1)
    for v, u in combinations(range(vertex_count), 2):
        before[u, v] = cnf.add_variable(1)
        before[v, u] = -before[u, v]
        if v in later_neighbours[u] and rng.random() < edge_fraction:
            cnf.add_clause(arc[u, v], arc[v, u])
    cnf.clauses += [[-arc[pair], before[pair]] for pair in arc]
    for u, v, w in permutations(range(vertex_count), 3):
        if u < min(v, w):
            cnf.add_clause(-before[u, v], -before[v, w], -before[w, u])
        if v < w:
            cnf.add_clause(-arc[u, v], -arc[u, w], arc[v, w], arc[w, v])
    add_at_most = choose_at_most_encoder(cnf, rng)
    for u in range(vertex_count):
        add_at_most([arc[u, v] for v in range(vertex_count) if v != u], width)
    return cnf.build_planted_formula()


def generate_steiner_tree(rng: Random) -> sat.Formula:
    """Encode a depth-bounded binary tree that connects all terminals to the root."""
    cnf, depth = SymbolEncoding(rng), 6
    vertex_count = int(2 ** (depth + 1) * rng.uniform(0.9, 1))
    edges = {(v // 2, v) for v in range(2, vertex_count)}
    edges |= set(
        rng.sample(
            list(combinations(range(1, vertex_count), 2)), int(vertex_count * rng.uniform(1, 4))
        )
    )
    levels = {v: cnf.add_one_hot(depth + 1, v.bit_length() - 1) for v in range(1, vertex_count)}
    arcs = {(u, v): cnf.add_variable(u == v // 2) for e in sorted(edges) for u, v in (e, e[::-1])}
    used, terminal_fraction = {v: cnf.add_variable(1) for v in levels}, rng.uniform(0.8, 1)
    for (parent, child), arc in arcs.items():
        cnf.clauses += [[-arc, used[parent]], [-arc, -levels[child][0]]]
        cnf.copy_symbol(levels[child][1:], levels[parent][:-1], -arc)
    for vertex in levels:
        cnf.add_sequential_counter([arc for (u, _), arc in arcs.items() if u == vertex], 2)
        if vertex > 1:
            cnf.add_clause(-used[vertex], *(arc for (_, v), arc in arcs.items() if v == vertex))
        if rng.random() < terminal_fraction:
            cnf.add_clause(used[vertex])
    return cnf.build_planted_formula()


def generate_max_cut(
    seed: int, *, vertex_count: int = 300, edge_count: int = 900, max_uncut: int = 150
) -> PlantedFormula:
    """Encode a bipartition that leaves at most `max_uncut` edges uncut, counted by adders."""
    rng, cnf = np.random.default_rng(seed), Encoding()
    planted_sides = rng.integers(2, size=vertex_count)
    sides, pairs = (
        np.array(cnf.add_planted_variables(planted_sides)),
        np.transpose(np.triu_indices(vertex_count, 1)),
    )
    is_uncut = planted_sides[pairs[:, 0]] == planted_sides[pairs[:, 1]]
    uncut_edges = rng.choice(pairs[is_uncut], max_uncut, replace=False)
    cut_edges = rng.choice(pairs[~is_uncut], edge_count - max_uncut, replace=False)
    # A binary slack variable, planted as 0, turns the inequality into an equation.
    columns = [
        [cnf.add_variable(0)] if max_uncut >> i else [] for i in range(edge_count.bit_length() + 1)
    ]
    for a, b in sides[rng.permutation(np.vstack((uncut_edges, cut_edges)))].tolist():
        columns[0].append(cnf.add_gate(xor, a, -b))
    cnf.fix_sum(columns, max_uncut)
    return cnf.build_planted_formula()


def generate_book_embedding(
    seed: int, *, vertex_count: int = 26, edge_count: int = 75, page_count: int = 3
) -> PlantedFormula:
    """Encode a vertex order and a page for each edge, such that no edges on a page cross."""
    rng, cnf = np.random.default_rng(seed), Encoding()
    planted_pages: dict[tuple[int, int], int] = {}
    for a, b in rng.permutation(list(combinations(range(vertex_count), 2))).tolist():
        blocked_pages = {
            page for (c, d), page in planted_pages.items() if a < c < b < d or c < a < d < b
        }
        if len(blocked_pages) < page_count and len(planted_pages) < edge_count:
            planted_pages[a, b] = rng.choice(sorted(set(range(page_count)) - blocked_pages))
    left_of = np.zeros((vertex_count, vertex_count), int)
    for a, b in combinations(rng.permutation(vertex_count), 2):
        left_of[a, b] = cnf.add_variable(a < b)
    left_of -= left_of.T
    for a, b, c in permutations(range(vertex_count), 3):
        if a < min(b, c):
            cnf.add_clause(-left_of[a, b], -left_of[b, c], left_of[a, c])
    on_page = {edge: cnf.add_one_hot(page_count, page) for edge, page in planted_pages.items()}
    for e, f in (
        pair for pair in combinations(planted_pages, 2) if set(pair[0]).isdisjoint(pair[1])
    ):
        same_page = cnf.add_variable(planted_pages[e] == planted_pages[f])
        for e_on_page, f_on_page in zip(on_page[e], on_page[f], strict=True):
            cnf.add_clause(-e_on_page, -f_on_page, same_page)
        for first, second in ((e, f), (f, e)):
            for (a, b), (c, d) in product(permutations(first), permutations(second)):
                cnf.add_clause(-same_page, -left_of[a, c], -left_of[c, b], -left_of[b, d])
    return cnf.build_planted_formula()
