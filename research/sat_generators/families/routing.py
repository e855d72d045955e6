"""Routing of wires, qubits, vehicles and agents."""

from collections import defaultdict
from itertools import pairwise, product
from random import Random

import numpy as np

from research.sat_generators.encoding import Encoding, PlantedFormula
from research.sat_generators.grids import build_grid, sample_disjoint_walks
from research.sat_generators.sampling import sample_log_uniform
from solvers import sat


def generate_wire_routing(
    seed: int, *, side: int = 20, net_count: int = 32, max_length: int = 14
) -> PlantedFormula:
    """Encode disjoint wires between pin pairs on a grid. Cells hold binary net indices."""
    rng, cnf, cells = np.random.default_rng(seed), Encoding(), range(side**2)
    edges, neighbours = build_grid(side)
    edges.sort(key=lambda edge: edge[1] - edge[0])  # horizontal edges first
    wires = sample_disjoint_walks(neighbours, net_count, max_length, rng)
    owner = {cell: net for net, wire in enumerate(wires) for cell in wire}
    planted_edges = {frozenset(edge) for wire in wires for edge in pairwise(wire)}
    bit_indices, incident = range((net_count - 1).bit_length()), defaultdict(list)
    net_bits = [
        [cnf.add_variable(owner.get(cell, 0) >> i & 1) for i in bit_indices] for cell in cells
    ]
    for a, b in edges:
        used = cnf.add_variable({a, b} in planted_edges)
        incident[a].append(used)
        incident[b].append(used)
        for x, y in zip(net_bits[a], net_bits[b], strict=True):
            cnf.clauses += [[-used, -x, y], [-used, x, -y]]
    for pin in (wire[end] for wire in wires for end in (0, -1)):
        cnf.add_exactly_one(incident.pop(pin))
        cnf.fix_planted_values(net_bits[pin])
    for variables in incident.values():
        cnf.clauses += [
            [-variable if variable == entry else variable for variable in variables]
            for entry in variables
        ]
        cnf.add_binomial_at_most(variables, 2)
    return cnf.build_planted_formula()


def generate_qubit_routing(
    seed: int, *, side: int = 4, layer_count: int = 10, gate_count: int = 5
) -> PlantedFormula:
    """Encode qubit placements that make each gate's qubits adjacent, with swaps between layers."""
    rng, cnf, (edges, neighbours) = np.random.default_rng(seed), Encoding(), build_grid(side)
    sites, qubit_at = range(side**2), rng.permutation(side**2)
    placements, swaps = [], []
    for layer in range(layer_count):
        if layer:
            swapped = _sample_matching(edges, gate_count, rng)
            swaps.append({edge: cnf.add_variable(edge in swapped) for edge in edges})
            for a, b in swapped:
                qubit_at[[a, b]] = qubit_at[[b, a]]
        placements.append(np.array([cnf.add_one_hot(len(sites), qubit) for qubit in qubit_at]))
        for group in placements[-1].T:
            cnf.add_exactly_one(group.tolist())
        for (a, b), site in product(_sample_matching(edges, gate_count, rng), sites):
            cnf.add_clause(
                -placements[-1][site, qubit_at[a]], *placements[-1][neighbours[site], qubit_at[b]]
            )
    for ((before, after), layer_swaps), site in product(
        zip(pairwise(placements), swaps, strict=True), sites
    ):
        incident_swaps = {
            other: layer_swaps[min(site, other), max(site, other)] for other in neighbours[site]
        }
        cnf.add_at_most_one(list(incident_swaps.values()))
        for qubit in sites:
            cnf.add_clause(-before[site, qubit], after[site, qubit], *incident_swaps.values())
            for other, is_swapped in incident_swaps.items():
                cnf.add_clause(-before[site, qubit], -is_swapped, after[other, qubit])
    return cnf.build_planted_formula()


def _sample_matching(
    edges: list[tuple[int, int]], max_size: int, rng: np.random.Generator
) -> list[tuple[int, int]]:
    matching: list[tuple[int, int]] = []
    for a, b in rng.permutation(edges).tolist():
        if all({a, b}.isdisjoint(edge) for edge in matching):
            matching.append((a, b))
    return matching[:max_size]


def generate_deliveries(rng: Random) -> sat.Formula:
    """Encode parcel deliveries by trucks on a ring graph with shortcuts."""
    cnf, town_count, step_count = Encoding(), rng.randint(7, 12), rng.randint(7, 12)
    neighbours = [
        sorted({t, (t - 1) % town_count, (t + 1) % town_count, rng.randrange(town_count)})
        for t in range(town_count)
    ]
    tours = [[rng.randrange(town_count)] for _ in range(rng.randint(3, 5))]
    for tour, _ in product(tours, range(step_count)):
        tour.append(rng.choice([town for town in neighbours[tour[-1]] if town != tour[-1]]))
    trucks = [[cnf.add_one_hot(town_count, town) for town in tour] for tour in tours]
    for truck in trucks:
        for (before, after), town in product(pairwise(truck), range(town_count)):
            cnf.add_clause(-before[town], *(after[neighbour] for neighbour in neighbours[town]))
    for _ in range(sample_log_uniform(rng, 18, 32)):
        truck_index, load_step = rng.randrange(len(tours)), rng.randrange(step_count - 2)
        unload_step = rng.randint(load_step + 2, step_count)
        locations = [tours[truck_index][load_step]] * (load_step + 1) + [
            town_count + truck_index
        ] * (unload_step - load_step - 1)
        locations += [tours[truck_index][unload_step]] * (step_count + 1 - unload_step)
        parcel = [cnf.add_one_hot(town_count + len(tours), location) for location in locations]
        cnf.clauses += [[parcel[0][locations[0]]], [parcel[-1][locations[-1]]]]
        for (step, (before, after)), town in product(
            enumerate(pairwise(parcel)), range(town_count)
        ):
            cnf.add_clause(-before[town], after[town], *after[town_count:])
            for truck_location, truck in enumerate(trucks, town_count):
                cnf.add_clause(-before[town], -after[truck_location], truck[step][town])
                cnf.add_clause(-before[truck_location], -after[town], truck[step + 1][town])
        for (before, after), truck_location in product(
            pairwise(parcel), range(town_count, town_count + len(tours))
        ):
            cnf.add_clause(-before[truck_location], after[truck_location], *after[:town_count])
    return cnf.build_planted_formula()


def generate_agents(rng: Random) -> sat.Formula:
    """Encode multi-agent path finding on a grid, with at most one agent per cell."""
    cnf, side = Encoding(), 5
    cells = list(product(range(side), repeat=2))
    neighbours = [
        [i for i, (u, v) in enumerate(cells) if abs(x - u) + abs(y - v) <= 1] for x, y in cells
    ]
    agent_count = int(len(cells) * rng.uniform(0.65, 0.86))
    add_at_most_one, layers = rng.choice([cnf.add_at_most_one, cnf.add_ladder]), []
    for _ in range(side + rng.randint(0, 2)):
        layers.append([cnf.add_variables(len(cells)) for _ in range(agent_count)])
        for occupants in zip(*layers[-1], strict=True):
            cnf.add_at_most_one(occupants)
    for before, after in pairwise(layers):
        for old, new in zip(before, after, strict=True):
            cnf.clauses += [
                [-variable, *(new[c] for c in neighbours[cell])]
                for cell, variable in enumerate(old)
            ]
            add_at_most_one(new)
    for layer in (layers[0], layers[-1]):
        for agent, fixed_cell in zip(
            layer, rng.sample(range(len(cells)), agent_count), strict=True
        ):
            for cell, variable in enumerate(agent):
                cnf.fix_literal(variable, cell == fixed_cell)
    return cnf.build_formula()
