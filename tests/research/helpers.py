"""Exhaustive solving of small formulas."""

from itertools import product


def enumerate_solutions(formula):
    """Return every satisfying assignment of `formula` as a tuple of bits."""
    clauses, prefixes = formula.clauses, [()]
    for variable in range(1, formula.n_variables + 1):
        decided = [clause for clause in clauses if max(map(abs, clause), default=1) == variable]
        extended = ((*values, value) for values, value in product(prefixes, (0, 1)))
        prefixes = [
            values for values in extended if all(is_satisfied(clause, values) for clause in decided)
        ]
    return prefixes


def is_satisfied(clause, values):
    return any(values[abs(literal) - 1] == (literal > 0) for literal in clause)
