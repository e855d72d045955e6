"""The name of every SAT family, and the set that it belongs to.

training
    `auto` is fitted to these. The seed selects the size, shape and encoding as well as the
    formula: about 300 to 8,000 variables, and rarely more than 80,000 clauses.
validation
    No controller is fitted to these, but their results informed the design of `auto`.
blind
    Reserved for one final test of `auto`. The list was fixed before any run, and only uniform
    operator selection was used to choose the sizes.

Validation and blind formulas are satisfiable, with 500 to 8,000 variables and at most 80,000
clauses. Their default sizes are such that uniform operator selection leaves at least 5 false
clauses on average with ``LocalSearchEA(work=int(2000 * sqrt(n_variables)))``.
"""

from collections.abc import Callable
from functools import partial
from random import Random
from typing import Literal

from research.sat_generators.families import (
    allocation,
    biology,
    circuits,
    colouring,
    constraints,
    cryptanalysis,
    designs,
    equations,
    graphs,
    hardware,
    learning,
    machines,
    planning,
    puzzles,
    random_sat,
    routing,
    scheduling,
    timetabling,
)
from solvers import sat

FamilySet = Literal["training", "validation", "blind"]
FormulaGenerator = Callable[[int], sat.Formula]

# Names seed the generators, and training samples families by index: keep both names and order.
_TRAINING: dict[str, Callable[[Random], sat.Formula]] = {
    "linear_equations": equations.generate_linear_equations,
    "quadratic_equations": equations.generate_quadratic_equations,
    "binarised_network": circuits.generate_binarised_network,
    "covering_array": designs.generate_covering_array,
    "graceful": colouring.generate_graceful,
    "deceptive": random_sat.generate_deceptive,
    "inversion": circuits.generate_inversion,
    "miter": circuits.generate_miter,
    "model_checking": circuits.generate_model_checking,
    "comparators": circuits.generate_comparators,
    "flat": colouring.generate_flat,
    "schur": colouring.generate_schur,
    "van_der_waerden": colouring.generate_van_der_waerden,
    "ramsey": colouring.generate_ramsey,
    "frequencies": colouring.generate_frequencies,
    "parity": learning.generate_parity,
    "matrix_product": equations.generate_matrix_product,
    "boolean_rank": learning.generate_boolean_rank,
    "dnf": learning.generate_dnf,
    "turing": machines.generate_turing,
    "registers": machines.generate_registers,
    "rewriting": machines.generate_rewriting,
    "petri_net": machines.generate_petri_net,
    "grammar": machines.generate_grammar,
    "superstring": biology.generate_superstring,
    "periodic_timetable": timetabling.generate_periodic_timetable,
    "facility_location": allocation.generate_facility_location,
    "deliveries": routing.generate_deliveries,
    "courses": timetabling.generate_courses,
    "auction": allocation.generate_auction,
    "configuration": constraints.generate_configuration,
    "strips": planning.generate_strips,
    "gripper": planning.generate_gripper,
    "agents": routing.generate_agents,
    "blocked_queens": puzzles.generate_blocked_queens,
    "langford": designs.generate_langford,
    "all_interval": designs.generate_all_interval,
    "golomb": designs.generate_golomb,
    "golfers": timetabling.generate_golfers,
    "covering": allocation.generate_covering,
    "bin_packing": allocation.generate_bin_packing,
    "rectangles": allocation.generate_rectangles,
    "temporal": scheduling.generate_temporal,
    "nurses": timetabling.generate_nurses,
    "finite_model": constraints.generate_finite_model,
    "homomorphism": graphs.generate_homomorphism,
    "crossword": puzzles.generate_crossword,
    "treewidth": graphs.generate_treewidth,
    "steiner_tree": graphs.generate_steiner_tree,
    "decision_tree": learning.generate_decision_tree,
    "uniform": random_sat.generate_uniform,
    "mixed_lengths": random_sat.generate_mixed_lengths,
    "geometric": random_sat.generate_geometric,
    "xor": equations.generate_xor,
    "binary_csp": constraints.generate_binary_csp,
    "packages": constraints.generate_packages,
}
_VALIDATION: dict[str, FormulaGenerator] = {
    "quasigroup": designs.generate_quasigroup,
    "factoring": equations.generate_factoring,
    "hamiltonian-cycle": graphs.generate_hamiltonian_cycle,
    "communities": random_sat.generate_communities,
    "model-rb": constraints.generate_model_rb,
    "automaton-preimage": machines.generate_automaton_preimage,
    "subgraph-isomorphism": graphs.generate_subgraph_isomorphism,
    "job-shop": scheduling.generate_job_shop,
    "exact-cover": allocation.generate_exact_cover,
    "subset-sum": equations.generate_subset_sum,
    "sliding-tiles": planning.generate_sliding_tiles,
    "stream-cipher": cryptanalysis.generate_stream_cipher,
    "tomography": puzzles.generate_tomography,
    "round-robin": timetabling.generate_round_robin,
    "scale-free": random_sat.generate_scale_free,
    "dfa-identification": learning.generate_dfa_identification,
    "edge-matching": puzzles.generate_edge_matching,
    "wire-routing": routing.generate_wire_routing,
    "car-sequencing": scheduling.generate_car_sequencing,
    "minesweeper": puzzles.generate_minesweeper,
    "argumentation": constraints.generate_argumentation,
    "haplotypes": biology.generate_haplotypes,
    "kakuro": puzzles.generate_kakuro,
    "stable-matching": constraints.generate_stable_matching,
    "betweenness": scheduling.generate_betweenness,
    "peg-solitaire": planning.generate_peg_solitaire,
    "circuit-synthesis": circuits.generate_circuit_synthesis,
    "hash-preimage": cryptanalysis.generate_hash_preimage,
}
_BLIND: dict[str, FormulaGenerator] = {
    "fault-diagnosis": hardware.generate_fault_diagnosis,
    "logic-locking": hardware.generate_logic_locking,
    "differential-trail": cryptanalysis.generate_differential_trail,
    "reset-word": machines.generate_reset_word,
    "gene-attractor": biology.generate_gene_attractor,
    "protein-folding": biology.generate_protein_folding,
    "project-scheduling": scheduling.generate_project_scheduling,
    "qubit-routing": routing.generate_qubit_routing,
    "book-embedding": graphs.generate_book_embedding,
    "nonogram": puzzles.generate_nonogram,
    "light-up": puzzles.generate_light_up,
    "takuzu": puzzles.generate_takuzu,
    "mastermind": puzzles.generate_mastermind,
    "sokoban": planning.generate_sokoban,
    "magic-square": designs.generate_magic_square,
    "block-design": designs.generate_block_design,
    "costas-array": designs.generate_costas_array,
    "max-cut": graphs.generate_max_cut,
    "fixed-shape": random_sat.generate_fixed_shape,
    "set-splitting": random_sat.generate_set_splitting,
}


def get_families(family_set: FamilySet) -> dict[str, FormulaGenerator]:
    """Return the generators of `family_set` by family name. Each maps a seed to a formula."""
    training: dict[str, FormulaGenerator] = {
        name: partial(_generate_training_formula, name) for name in _TRAINING
    }
    return dict({"training": training, "validation": _VALIDATION, "blind": _BLIND}[family_set])


def _generate_training_formula(name: str, seed: int) -> sat.Formula:
    # Including `name` decorrelates the sizes that one `seed` selects in different families.
    return _TRAINING[name](Random(f"{name} {seed}"))
