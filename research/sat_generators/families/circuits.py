"""Inversion, equivalence checking and synthesis of random circuits."""

from itertools import product
from random import Random

import numpy as np

from research.sat_generators.encoding import Encoding, PlantedFormula, select_bit
from research.sat_generators.sampling import randomize_signs, sample_log_uniform
from solvers import sat

# (kind, inputs), where an input is (sign, index of an earlier wire).
Gate = tuple[str, list[tuple[int, int]]]


def _sample_gates(rng: Random, input_count: int, gate_count: int, window_size: int) -> list[Gate]:
    weights = [1, rng.uniform(0, 0.6), rng.uniform(0, 0.6)]
    gates = []
    for index, kind in enumerate(
        rng.choices(["and", "xor", "mux"], weights, k=gate_count), input_count
    ):
        arity = {"and": rng.choice([2, 2, 2, 3, 4]), "xor": 2, "mux": 3}[kind]
        sources = rng.sample(range(max(0, index - window_size), index), arity)
        gates.append((kind, [(rng.choice((-1, 1)), source) for source in sources]))
    return gates


def _add_circuit(
    cnf: Encoding, gates: list[Gate], inputs: list[int], and_or_only: bool = False
) -> list[int]:
    """Add `gates` and return all wires. `and_or_only` expands XOR and MUX into AND and OR gates."""
    wires = list(inputs)
    for kind, sources in gates:
        a, b, *rest = (sign * wires[source] for sign, source in sources)
        if kind == "and":
            wires.append(cnf.add_and_gate(a, b, *rest))
        elif and_or_only:
            wires.append(
                cnf.add_or_gate(cnf.add_and_gate(a, -b), cnf.add_and_gate(-a, (rest or [b])[0]))
            )
        elif kind == "xor":
            wires.append(cnf.add_xor_gate(a, b))
        else:
            wires.append(cnf.add_gate(select_bit, a, -b, *rest))
    return wires


def generate_inversion(rng: Random) -> sat.Formula:
    """Encode the search for inputs that produce given outputs of a random circuit."""
    cnf, gate_count = Encoding(), sample_log_uniform(rng, 600, 6000)
    width = gate_count // sample_log_uniform(rng, 4, 25)
    gates = _sample_gates(rng, width, gate_count, width * rng.randint(1, 3))
    cnf.fix_planted_values(_add_circuit(cnf, gates, cnf.add_random_variables(rng, width))[-width:])
    return cnf.build_planted_formula()


def generate_miter(rng: Random) -> sat.Formula:
    """Encode the miter of two equivalent circuits, which is unsatisfiable."""
    cnf, gate_count = Encoding(), sample_log_uniform(rng, 400, 2200)
    width = gate_count // sample_log_uniform(rng, 8, 30)
    gates, inputs = _sample_gates(rng, width, gate_count, 2 * width), cnf.add_variables(width)
    first_outputs, second_outputs = (
        _add_circuit(cnf, gates, inputs, and_or_only)[-width:] for and_or_only in (False, True)
    )
    cnf.add_clause(*map(cnf.add_xor_gate, first_outputs, second_outputs))
    return cnf.build_formula()


def generate_model_checking(rng: Random) -> sat.Formula:
    """Encode bounded reachability between two states of a random sequential circuit."""
    cnf, latch_count, input_count = Encoding(), sample_log_uniform(rng, 16, 60), rng.randint(2, 10)
    gate_count = latch_count * rng.randint(2, 5)
    gates = _sample_gates(rng, latch_count + input_count, gate_count, gate_count)
    and_or_only, state = rng.random() < 0.4, cnf.add_random_variables(rng, latch_count)
    cnf.fix_planted_values(state)
    for _ in range(max(3, sample_log_uniform(rng, 700, 3800) // gate_count)):
        state = _add_circuit(
            cnf, gates, state + cnf.add_random_variables(rng, input_count), and_or_only
        )[-latch_count:]
    cnf.fix_planted_values(state)
    return cnf.build_planted_formula()


def generate_comparators(rng: Random) -> sat.Formula:
    """Encode the switch settings of a random comparator network with fixed inputs and outputs."""
    cnf, width, switch_fraction = (
        Encoding(),
        sample_log_uniform(rng, 60, 250),
        rng.uniform(0.15, 0.45),
    )
    wires = cnf.add_random_variables(rng, width)
    cnf.fix_planted_values(wires)
    for _ in range(sample_log_uniform(rng, 1000, 2800)):
        a, b = randomize_signs(rng, wires[:2])
        if rng.random() < switch_fraction:
            crossed = cnf.add_variable(rng.getrandbits(1))
            outputs = [cnf.add_gate(select_bit, s, a, b) for s in (crossed, -crossed)]
        else:
            outputs = [cnf.add_and_gate(a, b), cnf.add_or_gate(a, b)]
        wires = wires[2:]
        for output in outputs:
            wires.insert(rng.randint(width // 2, len(wires)), output)
    cnf.fix_planted_values(wires)
    return cnf.build_planted_formula()


def generate_binarised_network(rng: Random) -> sat.Formula:
    """Encode the search for an input that gives a fixed output of sparse majority layers."""
    cnf, width, fan_in = Encoding(), sample_log_uniform(rng, 30, 80), rng.choice([5, 7, 9])
    layer = cnf.add_random_variables(rng, width)
    for _ in range(rng.randint(2, 3)):
        inputs = [randomize_signs(rng, rng.sample(layer, fan_in)) for _ in range(width)]
        layer = [cnf.add_ordered_sum_tree([[x] for x in neuron])[fan_in // 2] for neuron in inputs]
    cnf.fix_planted_values(layer)
    return cnf.build_planted_formula()


def generate_circuit_synthesis(
    seed: int, *, input_count: int = 5, gate_count: int = 14
) -> PlantedFormula:
    """Encode the exact synthesis of a random circuit with `gate_count` binary gates."""
    rng, cnf, rows = np.random.default_rng(seed), Encoding(), range(2**input_count)
    wires = [[cnf.add_variable(row >> i & 1) for row in rows] for i in range(input_count)]
    unused_wires = set(range(input_count, input_count + gate_count))
    for _ in range(gate_count):
        # The truth tables with f(0, 0) = 0 that depend on both inputs.
        truth_table = rng.choice((0b0010, 0b0100, 0b0110, 0b1000, 0b1110))
        table = [cnf.add_variable(truth_table >> entry & 1) for entry in range(4)]
        sources = rng.choice(len(wires), 2, replace=False)
        unused_wires -= set(sources)
        left, right = (_add_multiplexer(cnf, wires, source) for source in sources)
        wires.append([])
        for a, b in zip(left, right, strict=True):
            output = cnf.add_variable(truth_table >> (2 * cnf.get_value(a) + cnf.get_value(b)) & 1)
            wires[-1].append(output)
            for entry, guard in zip(table, product((a, -a), (b, -b)), strict=True):
                cnf.clauses += [[*guard, -entry, output], [*guard, entry, -output]]
    for wire, row in product((*range(input_count), *sorted(unused_wires)), rows):
        cnf.fix_planted_values([wires[wire][row]])
    return cnf.build_planted_formula()


def _add_multiplexer(cnf: Encoding, wires: list[list[int]], planted: int) -> list[int]:
    """Return a wire equal to a freely selected one of `wires`; `planted` is the planted index."""
    output = [cnf.add_variable(cnf.get_value(bit)) for bit in wires[planted]]
    for selector, wire in zip(cnf.add_one_hot(len(wires), planted), wires, strict=True):
        for a, b in zip(wire, output, strict=True):
            cnf.clauses += [[-selector, -a, b], [-selector, a, -b]]
    return output
