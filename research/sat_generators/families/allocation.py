"""Covering, packing and assignment under capacity limits."""

import math
from collections import defaultdict
from itertools import combinations
from random import Random

import numpy as np

from research.sat_generators.encoding import Encoding, PlantedFormula
from research.sat_generators.sampling import choose_at_most_encoder, sample_log_uniform
from solvers import sat


def generate_facility_location(rng: Random) -> sat.Formula:
    """Encode capacitated facility location with a limit on the number of open sites."""
    cnf, site_count, capacity = Encoding(), sample_log_uniform(rng, 36, 76), rng.randint(4, 7)
    add_at_most, option_count = choose_at_most_encoder(cnf, rng), rng.randint(3, 5)
    locations = [(rng.random(), rng.random()) for _ in range(site_count)]
    opened = [cnf.add_variable(site < site_count // 2) for site in range(site_count)]
    served: list[list[int]] = [[] for _ in range(site_count)]
    for planted_site in list(range(site_count // 2)) * capacity:
        distances = [math.dist(locations[planted_site], location) for location in locations]
        nearby = sorted(range(site_count), key=distances.__getitem__)[1 : 3 * option_count]
        sites = [planted_site, *rng.sample(nearby, option_count - 1)]
        for site, variable in zip(sites, cnf.add_one_hot(option_count, 0), strict=True):
            cnf.add_clause(-variable, opened[site])
            served[site].append(variable)
    for customers in served:
        add_at_most(customers, capacity)
    cnf.add_totalizer(rng.sample(opened, site_count), site_count // 2)
    return cnf.build_planted_formula()


def generate_auction(rng: Random) -> sat.Formula:
    """Encode a combinatorial auction: every bidder wins a bundle, and no good is sold twice."""
    cnf, bidder_count, bid_count = Encoding(), sample_log_uniform(rng, 180, 450), rng.randint(5, 9)
    bundle_size = rng.randint(2, 4)
    claims: list[list[int]] = [
        [] for _ in range(int(bidder_count * bundle_size * rng.uniform(1.0, 1.2)))
    ]
    for bidder in range(bidder_count):
        offers = [cnf.add_variable(bid == 0) for bid in range(bid_count)]
        cnf.add_clause(*offers)
        bundles = [claims[bidder * bundle_size : (bidder + 1) * bundle_size]]
        bundles += [rng.sample(claims, bundle_size) for _ in range(bid_count - 1)]
        for offer, bundle in zip(offers, bundles, strict=True):
            for good in bundle:
                good.append(offer)
    for good in claims:
        cnf.add_at_most_one(good)
    return cnf.build_planted_formula()


def generate_covering(rng: Random) -> sat.Formula:
    """Encode vertex cover or hitting set, with a cardinality bound on each group of vertices."""
    cnf, group_count, group_size = Encoding(), sample_log_uniform(rng, 8, 36), rng.randint(12, 22)
    arity, cover_fraction, density = rng.choice([(2, 0.55, 2.4), (3, 0.35, 2.0), (6, 0.2, 1.9)])
    add_at_most, budget = choose_at_most_encoder(cnf, rng), round(group_size * cover_fraction)
    vertices: list[int] = []
    for _ in range(group_count):
        group = cnf.add_variables(group_size)
        add_at_most(group, budget)
        vertices += group
    edge_count = int(density * rng.uniform(0.9, 1.1) * len(vertices))
    cnf.clauses += [rng.sample(vertices, arity) for _ in range(edge_count)]
    return cnf.build_formula()


def generate_exact_cover(
    seed: int, *, element_count: int = 400, set_size: int = 5, set_count: int = 1200
) -> PlantedFormula:
    """Encode exact cover by random sets that include a planted partition."""
    rng, cnf = np.random.default_rng(seed), Encoding()
    partition = list(rng.permutation(element_count).reshape(-1, set_size))
    random_sets = [
        rng.choice(element_count, set_size, replace=False)
        for _ in range(set_count - len(partition))
    ]
    candidates, covers = partition + random_sets, defaultdict(list)
    for index in rng.permutation(set_count):
        is_selected = cnf.add_variable(index < len(partition))
        for element in candidates[index]:
            covers[element].append(is_selected)
    for group in covers.values():
        cnf.add_exactly_one(group)
    return cnf.build_planted_formula()


def generate_bin_packing(rng: Random) -> sat.Formula:
    """Encode bin packing with exact loads, summed by adders. Each item has a few allowed bins."""
    cnf, bin_count, items_per_bin = Encoding(), sample_log_uniform(rng, 8, 36), rng.randint(3, 5)
    bit_count, option_count = rng.randint(3, 6), rng.randint(2, 4)
    candidates: list[list[tuple[int, int]]] = [[] for _ in range(bin_count)]
    for planted_bin in list(range(bin_count)) * items_per_bin:
        weight = rng.randrange(1, 2**bit_count)
        allowed = [
            planted_bin,
            *rng.sample([b for b in range(bin_count) if b != planted_bin], option_count - 1),
        ]
        for target, variable in zip(allowed, cnf.add_one_hot(option_count, 0), strict=True):
            candidates[target].append((variable, weight))
    for items in candidates:
        bit_indices = range(sum(weight for _, weight in items).bit_length())
        columns = (
            [x for x, weight in items if weight >> bit_index & 1] for bit_index in bit_indices
        )
        cnf.fix_sum(columns, sum(weight * cnf.get_value(x) for x, weight in items))
    return cnf.build_planted_formula()


def generate_rectangles(rng: Random) -> sat.Formula:
    """Encode the perfect packing of rectangles into a square, in the order encoding."""
    cnf, piece_count, side = Encoding(), sample_log_uniform(rng, 16, 38), rng.randint(16, 36)
    pieces = [[range(side), range(side)]]
    while len(pieces) < piece_count:
        pieces.sort(key=lambda piece: len(piece[0]) * len(piece[1]))
        long, short = sorted(spans := pieces.pop(), key=len, reverse=True)
        cut = rng.randrange(1, len(long))
        for part in (long[:cut], long[cut:]):
            pieces.append([part, short] if len(spans[0]) >= len(spans[1]) else [short, part])
    placed = [
        [(cnf.add_ordered_integer(side - len(s) + 1, s.start), s) for s in piece]
        for piece in pieces
    ]
    for piece_a, piece_b in combinations(placed, 2):
        orders = [*zip(piece_a, piece_b, strict=True), *zip(piece_b, piece_a, strict=True)]
        separations = [cnf.add_variable(a.stop <= b.start) for (_, a), (_, b) in orders]
        cnf.add_clause(*separations)
        for before, ((first, span), (second, _)) in zip(separations, orders, strict=True):
            cnf.add_precedence(first, len(span), second, -before)
    return cnf.build_planted_formula()
