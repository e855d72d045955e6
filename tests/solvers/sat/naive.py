"""Slow, plain versions of what the kernels compute, on clauses of DIMACS literals."""

import numpy as np

from solvers import sat


def is_true(literal, values):
    return values[abs(literal) - 1] == (literal > 0)


def list_false_clauses(clauses, values):
    return [c for c in clauses if not any(is_true(literal, values) for literal in c)]


def compute_cost(clauses, values):
    return len(list_false_clauses(clauses, values))


def flip_variables(values, variables):
    result = np.array(values)
    result[list(variables)] ^= 1
    return result


def compute_makes(clauses, values):
    result = np.zeros(len(values), int)
    for clause in list_false_clauses(clauses, values):
        result[[abs(literal) - 1 for literal in clause]] += 1
    return result


def compute_gain(clauses, values, variable):
    touched = [c for c in clauses if variable + 1 in c or -variable - 1 in c]
    return compute_cost(touched, values) - compute_cost(touched, flip_variables(values, [variable]))


def compute_gains(clauses, values):
    return np.array([compute_gain(clauses, values, variable) for variable in range(len(values))])


def generate_irregular_formula(n_variables, n_clauses, seed):
    """Mixed lengths, repeated literals, tautologies, a frequent variable and an empty clause."""
    rng = np.random.default_rng(seed)
    weights = np.append(n_variables / 5, np.ones(n_variables - 1))
    clauses = [
        (1 + rng.choice(n_variables, size, p=weights / weights.sum())) * rng.choice((-1, 1), size)
        for size in rng.integers(1, 5, n_clauses)
    ]
    return sat.Formula(n_variables, [*clauses, []])


def format_dimacs(formula):
    lines = (" ".join(map(str, [*clause, 0])) for clause in formula.clauses)
    return "\n".join([f"p cnf {formula.n_variables} {formula.n_clauses}", *lines, ""])
