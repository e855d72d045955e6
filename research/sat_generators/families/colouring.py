"""Colourings and labellings of vertices, edges and integers."""

from itertools import combinations, product
from random import Random

import numpy as np

from research.sat_generators.encoding import DOMAIN_STYLES, Encoding
from research.sat_generators.sampling import sample_log_uniform
from solvers import sat


def generate_flat(rng: Random) -> sat.Formula:
    """Encode the colouring of a flat graph near the colourability threshold of random graphs."""
    colour_count, edge_ratio, max_vertices = rng.choice(
        [(3, 2.35, 1800), (3, 2.35, 1800), (4, 4.3, 900), (6, 9.2, 400), (8, 14.5, 220)]
    )
    vertex_count = sample_log_uniform(rng, max_vertices / 5, max_vertices)
    edge_count = int(vertex_count * edge_ratio * rng.uniform(0.95, 1.1))
    return sat.flat_graph(vertex_count, edge_count, colours=colour_count, seed=rng.getrandbits(32))


def build_schur_formula(max_integer: int, colour_count: int) -> sat.Formula:
    """Encode a colouring of 1 to `max_integer` without a monochromatic triple a + b = c."""
    has_colour = np.arange(1, max_integer * colour_count + 1).reshape(max_integer, colour_count)
    sums = [
        (a - 1, b - 1, a + b - 1)
        for a in range(1, max_integer)
        for b in range(a, max_integer - a + 1)
    ]
    not_monochromatic = -has_colour[sums].transpose(0, 2, 1).reshape(-1, 3)
    return sat.Formula(has_colour.size, has_colour.tolist() + not_monochromatic.tolist())


def generate_schur(rng: Random) -> sat.Formula:
    return build_schur_formula(rng.randint(140, 235), 5)


def generate_van_der_waerden(rng: Random) -> sat.Formula:
    """Encode a colouring of integers without a monochromatic arithmetic progression."""
    colour_count, length, min_size, max_size = rng.choice(
        [(3, 4, 140, 220), (5, 3, 95, 150), (6, 3, 150, 200)]
    )
    cnf, integer_count = Encoding(), rng.randint(min_size, max_size)
    style = rng.choice(["pairwise", "ladder", "multivalued"])
    not_equal = [cnf.add_domain(style, colour_count) for _ in range(integer_count)]
    for row in zip(*not_equal, strict=True):
        literals = [literal for (literal,) in row]
        for step in range(1, integer_count):
            starts = range(integer_count - (length - 1) * step)
            cnf.clauses += [literals[start::step][:length] for start in starts]
    return cnf.build_formula()


def generate_ramsey(rng: Random) -> sat.Formula:
    """Encode an edge colouring of a dense graph without a monochromatic triangle."""
    colour_count, min_vertices, max_vertices = rng.choice([(3, 20, 27), (4, 36, 44)])
    cnf, vertex_count, style = (
        Encoding(),
        rng.randint(min_vertices, max_vertices),
        rng.choice(DOMAIN_STYLES[:4]),
    )
    edges = [edge for edge in combinations(range(vertex_count), 2) if rng.random() < 0.95]
    not_equal = {edge: cnf.add_domain(style, colour_count) for edge in edges}
    for a, b, c in combinations(range(vertex_count), 3):
        if (a, b) in not_equal and (a, c) in not_equal and (b, c) in not_equal:
            sides = zip(not_equal[a, b], not_equal[a, c], not_equal[b, c], strict=True)
            cnf.clauses += [x + y + z for x, y, z in sides]
    return cnf.build_formula()


def generate_frequencies(rng: Random) -> sat.Formula:
    """Encode frequency assignment: the channels of nearby transmitters differ by a minimum gap."""
    cnf, style = Encoding(), rng.choice(DOMAIN_STYLES)
    transmitter_count, channel_count, degree = (
        sample_log_uniform(rng, 90, 170),
        rng.randint(7, 13),
        rng.uniform(1.2, 1.7),
    )
    planted_values = [rng.randrange(channel_count) for _ in range(transmitter_count)]
    locations = [complex(rng.random(), rng.random()) for _ in range(transmitter_count)]
    not_equal = [cnf.add_domain(style, channel_count, channel) for channel in planted_values]
    pairs = sorted(
        combinations(range(transmitter_count), 2),
        key=lambda p: abs(locations[p[0]] - locations[p[1]]),
    )
    for x, y in pairs[: int(transmitter_count * channel_count * degree / 2)]:
        gap = min(abs(planted_values[x] - planted_values[y]), rng.randint(1, 3))
        conflicts = (p for p in product(range(channel_count), repeat=2) if abs(p[0] - p[1]) < gap)
        cnf.clauses += [not_equal[x][a] + not_equal[y][b] for a, b in conflicts]
    return cnf.build_planted_formula()


def generate_graceful(rng: Random) -> sat.Formula:
    """Encode a graceful labelling of a random graph: distinct labels and edge differences."""
    cnf, edge_count, style = Encoding(), rng.randint(28, 37), rng.choice(DOMAIN_STYLES[:3])
    vertex_count = edge_count + 1 - rng.randint(edge_count // 4, edge_count // 2)
    graph = [(rng.randrange(vertex), vertex) for vertex in range(1, vertex_count)]
    graph += rng.sample(
        [e for e in combinations(range(vertex_count), 2) if e not in graph],
        edge_count + 1 - vertex_count,
    )
    labels = [[-x for (x,) in cnf.add_domain(style, edge_count + 1)] for _ in range(vertex_count)]
    differences = [cnf.add_variables(edge_count) for _ in graph]
    for (u, v), difference in zip(graph, differences, strict=True):
        for a, b in product(range(edge_count + 1), repeat=2):
            if a != b:
                cnf.add_clause(-labels[u][a], -labels[v][b], difference[abs(a - b) - 1])
    for group in (*zip(*labels, strict=True), *zip(*differences, strict=True)):
        cnf.add_ladder(group)
    return cnf.build_formula()
