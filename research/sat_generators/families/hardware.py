"""Fault diagnosis and logic locking on random netlists."""

from collections.abc import Callable
from operator import xor

import numpy as np

from research.sat_generators.encoding import Encoding, PlantedFormula

_Netlist = list[tuple[Callable[[int, int], int], int, int]]
_GATE_FUNCTIONS: tuple[Callable[[int, int], int], ...] = (
    min,
    max,
    xor,
    lambda a, b: 1 - (a & b),
    lambda a, b: 1 - (a | b),
)
_INPUT_COUNT = 32


def generate_fault_diagnosis(
    seed: int, *, gate_count: int = 200, fault_count: int = 4, test_count: int = 10
) -> PlantedFormula:
    """Encode the choice of `fault_count` gates whose free outputs explain the observed tests."""
    rng, cnf = np.random.default_rng(seed), Encoding()
    netlist = _sample_netlist(gate_count, rng)
    is_faulty = [cnf.add_variable(rank < fault_count) for rank in rng.permutation(gate_count)]
    cnf.add_sequential_counter(is_faulty, fault_count)

    def inject_fault(gate: int, expected: int) -> int:
        actual = cnf.add_variable(cnf.get_value(expected) ^ cnf.get_value(is_faulty[gate]))
        cnf.add_clause(is_faulty[gate], -expected, actual)
        cnf.add_clause(is_faulty[gate], expected, -actual)
        return actual

    for _ in range(test_count):
        _add_observation(cnf, netlist, inject_fault, rng)
    return cnf.build_planted_formula()


def generate_logic_locking(
    seed: int, *, gate_count: int = 300, key_length: int = 64, query_count: int = 12
) -> PlantedFormula:
    """Encode the recovery of a key that is XORed into wires, from input-output pairs."""
    rng, cnf = np.random.default_rng(seed), Encoding()
    netlist = _sample_netlist(gate_count, rng)
    key_bits = {
        gate: cnf.add_variable(rng.random() < 0.5)
        for gate in rng.permutation(gate_count)[:key_length]
    }

    def apply_key(gate: int, wire: int) -> int:
        return cnf.add_gate(xor, wire, key_bits[gate]) if gate in key_bits else wire

    for _ in range(query_count):
        _add_observation(cnf, netlist, apply_key, rng)
    return cnf.build_planted_formula()


def _sample_netlist(gate_count: int, rng: np.random.Generator) -> _Netlist:
    """Sample gates. Gate i reads wire i and a nearby later one, so the last wires are outputs."""
    return [
        (
            _GATE_FUNCTIONS[rng.integers(len(_GATE_FUNCTIONS))],
            gate,
            gate + int(rng.integers(1, _INPUT_COUNT)),
        )
        for gate in range(gate_count)
    ]


def _add_observation(
    cnf: Encoding,
    netlist: _Netlist,
    transform_output: Callable[[int, int], int],
    rng: np.random.Generator,
) -> None:
    """Add a circuit copy with fixed inputs and outputs; `transform_output` wraps every gate."""
    wires = cnf.add_planted_variables(rng.integers(2, size=_INPUT_COUNT))
    for gate, (function, a, b) in enumerate(netlist):
        wires.append(transform_output(gate, cnf.add_gate(function, wires[a], wires[b])))
    cnf.fix_planted_values(wires[:_INPUT_COUNT] + wires[-_INPUT_COUNT:])
