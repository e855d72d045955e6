"""Builder of a CNF formula and its planted solution, with the standard constraint encodings."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import combinations, pairwise, product
from random import Random

from solvers import sat

DOMAIN_STYLES = ("pairwise", "ladder", "multivalued", "order", "log")


def compute_parity(*bits: int) -> int:
    return sum(bits) % 2


def compute_carry(*bits: int) -> int:
    """Return the carry of two or three `bits`, which for three is their majority."""
    return sum(bits) // 2


def select_bit(selector: int, if_true: int, if_false: int) -> int:
    return if_true if selector else if_false


class PlantedFormula(sat.Formula):
    """A formula with a known satisfying assignment, `solution`."""

    def __init__(self, solution: list[int], clauses: list[list[int]]) -> None:
        super().__init__(len(solution), clauses)
        self.solution = solution


class Encoding:
    """Clauses under construction. Each variable receives its planted value on creation."""

    def __init__(self) -> None:
        self.solution: list[int] = []
        self.clauses: list[list[int]] = []

    def build_planted_formula(self) -> PlantedFormula:
        return PlantedFormula(self.solution, self.clauses)

    def build_formula(self) -> sat.Formula:
        """Build the formula without `solution`, which need not satisfy it."""
        return sat.Formula(len(self.solution), self.clauses)

    def get_value(self, literal: int) -> int:
        """Return the value of `literal` in the planted solution."""
        return self.solution[abs(literal) - 1] ^ (literal < 0)

    def count_true(self, literals: Iterable[int]) -> int:
        """Count the `literals` that are true in the planted solution."""
        return sum(map(self.get_value, literals))

    # Variables and clauses

    def add_variable(self, value: int) -> int:
        self.solution.append(int(value))
        return len(self.solution)

    def add_variables(self, count: int) -> list[int]:
        """Add `count` variables to a formula that has no planted solution."""
        return self.add_planted_variables([0] * count)

    def add_planted_variables(self, values: Iterable[int]) -> list[int]:
        return [self.add_variable(value) for value in values]

    def add_random_variables(self, rng: Random, count: int) -> list[int]:
        return [self.add_variable(rng.getrandbits(1)) for _ in range(count)]

    def add_clause(self, *literals: int) -> None:
        self.clauses.append(list(literals))

    def fix_literal(self, literal: int, value: int) -> None:
        self.add_clause(literal if value else -literal)

    def fix_planted_values(self, literals: Iterable[int]) -> None:
        """Add a unit clause that fixes each of `literals` at its planted value."""
        for literal in literals:
            self.fix_literal(literal, self.get_value(literal))

    # Gates

    def add_gate(self, function: Callable[..., int], *inputs: int) -> int:
        """Return a variable equal to `function(*inputs)`, with one clause per truth table row."""
        output = self.add_variable(function(*map(self.get_value, inputs)))
        for values in product((0, 1), repeat=len(inputs)):
            negated_row = (-v if value else v for v, value in zip(inputs, values, strict=True))
            self.add_clause(*negated_row, output if function(*values) else -output)
        return output

    def add_or_gate(self, *literals: int) -> int:
        """Return a variable equal to the disjunction of `literals` (Tseitin encoding)."""
        output = self.add_variable(any(map(self.get_value, literals)))
        self.add_clause(-output, *literals)
        for literal in literals:
            self.add_clause(output, -literal)
        return output

    def add_and_gate(self, *literals: int) -> int:
        return -self.add_or_gate(*(-literal for literal in literals))

    def add_xor_gate(self, a: int, b: int) -> int:
        output = self.add_variable(self.get_value(a) ^ self.get_value(b))
        self.clauses += [[-a, -b, -output], [a, b, -output], [a, -b, output], [-a, b, output]]
        return output

    # Cardinality and pseudo-Boolean constraints

    def add_at_most_one(self, literals: Iterable[int]) -> None:
        self.add_binomial_at_most(literals, 1)

    def add_exactly_one(self, literals: Sequence[int]) -> None:
        self.add_clause(*literals)
        self.add_at_most_one(literals)

    def add_binomial_at_most(self, literals: Iterable[int], bound: int) -> None:
        """Allow at most `bound` true `literals`, with one clause per subset of `bound` + 1."""
        self.clauses += [[-x for x in subset] for subset in combinations(literals, bound + 1)]

    def fix_planted_count(self, literals: Sequence[int]) -> None:
        """Require as many true `literals` as in the planted solution (binomial encoding)."""
        true_count = self.count_true(literals)
        self.add_binomial_at_most(literals, true_count)
        self.add_binomial_at_most([-x for x in literals], len(literals) - true_count)

    def add_ladder(self, literals: Sequence[int]) -> None:
        """Allow at most one true literal (ladder encoding)."""
        self.add_sequential_counter(literals, 1)

    def add_sequential_counter(self, literals: Sequence[int], bound: int) -> None:
        """Allow at most `bound` ≥ 1 true `literals`, with a chain of unary sums."""
        counts: list[int] = []
        for literal in literals:
            counts = self._add_bounded_sum(counts, [literal], bound)

    def add_totalizer(self, literals: Sequence[int], bound: int) -> None:
        """Allow at most `bound` ≥ 1 true `literals`, with a tree of unary sums."""
        sums = [[literal] for literal in literals]
        while len(sums) > 1:
            sums = [*sums[2:], self._add_bounded_sum(sums[0], sums[1], bound)]

    def _add_bounded_sum(self, left: list[int], right: list[int], bound: int) -> list[int]:
        if not left:
            return right
        planted, size = self.count_true(left + right), min(bound, len(left) + len(right))
        total = [self.add_variable(planted > k) for k in range(size)]
        for i, j in product(range(len(left) + 1), range(len(right) + 1)):
            if 0 < i + j <= bound + 1:
                premises = left[i - 1 : i] + right[j - 1 : j]
                self.add_clause(*(-literal for literal in premises), *total[i + j - 1 : i + j])
        return total

    def add_unary_count(self, literals: list[int]) -> list[int]:
        """Return outputs of which the k-th is true iff more than k `literals` are true."""
        if len(literals) < 2:
            return literals
        middle = len(literals) // 2
        left, right = map(self.add_unary_count, (literals[:middle], literals[middle:]))
        return self.add_ordered_sum(left, right)

    def add_weighted_at_most(self, terms: list[tuple[int, int]], bound: int) -> None:
        """Limit the sum of the (weight, literal) `terms` to `bound`, with a decision diagram."""

        @cache
        def add_node(start: int, capacity: int) -> list[int] | None:
            """Return a clause for sum(`terms[start:]`) ≤ `capacity`, or None for a tautology."""
            if capacity < 0:
                return []
            if sum(weight for weight, _ in terms[start:]) <= capacity:
                return None
            planted_sum = sum(weight * self.get_value(x) for weight, x in terms[start:])
            node = self.add_variable(planted_sum <= capacity)
            weight, literal = terms[start]
            for guard, remaining in (([], capacity), ([-literal], capacity - weight)):
                if (child := add_node(start + 1, remaining)) is not None:
                    self.add_clause(-node, *guard, *child)
            return [node]

        if (root := add_node(0, bound)) is not None:
            self.add_clause(*root)

    def fix_sum(self, columns: Iterable[list[int]], total: int) -> None:
        """Require that the bits add up to `total`, with adders. `columns[i]` has weight 2^i."""
        carries: list[int] = []
        for bit_index, bits in enumerate(columns):
            column, carries = bits + carries, []
            while len(column) > 1:
                addends, column = column[:3], column[3:]
                column.append(self.add_gate(compute_parity, *addends))
                carries.append(self.add_gate(compute_carry, *addends))
            if column:
                self.fix_literal(column[0], total >> bit_index & 1)

    # Finite domains

    def add_one_hot(self, size: int, planted: int) -> list[int]:
        """Add one variable per value in `range(size)` (direct encoding)."""
        variables = [self.add_variable(value == planted) for value in range(size)]
        self.add_exactly_one(variables)
        return variables

    def add_domain(self, style: str, size: int, planted: int = 0) -> list[list[int]]:
        """Add an integer x in `range(size)`, and return the clause for x ≠ v for each value v.

        `style` is one of `DOMAIN_STYLES`.
        """
        if style == "order":
            exceeds = self.add_ordered_integer(size, planted)
            return [[-x for x in exceeds[v - 1 : v]] + exceeds[v : v + 1] for v in range(size)]
        if style == "log":
            bits = [self.add_variable(planted >> i & 1) for i in range((size - 1).bit_length())]
            codes = range(2 ** len(bits))
            not_equal = [[-x if code >> i & 1 else x for i, x in enumerate(bits)] for code in codes]
            self.clauses += not_equal[size:]
            return not_equal[:size]
        variables = [self.add_variable(value == planted) for value in range(size)]
        self.add_clause(*variables)
        if style != "multivalued":
            {"pairwise": self.add_at_most_one, "ladder": self.add_ladder}[style](variables)
        return [[-variable] for variable in variables]

    def add_ordered_integer(self, size: int, planted: int = 0) -> list[int]:
        """Add an integer x in `range(size)` in the order encoding: variable i means x > i."""
        exceeds = [self.add_variable(planted > value) for value in range(size - 1)]
        for lower, higher in pairwise(exceeds):
            self.add_clause(lower, -higher)
        return exceeds

    def add_ordered_sum(self, left: list[int], right: list[int]) -> list[int]:
        """Return an order-encoded integer equal to `left` + `right`."""
        total = self.add_ordered_integer(len(left) + len(right) + 1, self.count_true(left + right))
        for i, j in product(range(len(left) + 1), range(len(right) + 1)):
            if i + j > 0:
                self.add_clause(*(-x for x in left[i - 1 : i] + right[j - 1 : j]), total[i + j - 1])
            if i + j < len(total):
                self.add_clause(*left[i : i + 1], *right[j : j + 1], -total[i + j])
        return total

    def add_ordered_sum_tree(self, terms: list[list[int]]) -> list[int]:
        """Return the sum of the order-encoded `terms`, computed by a balanced tree."""
        while len(terms) > 1:
            terms = [*terms[2:], self.add_ordered_sum(terms[0], terms[1])]
        return terms[0]

    def add_precedence(self, first: list[int], gap: int, second: list[int], *guard: int) -> None:
        """Require `first` + `gap` ≤ `second` (order-encoded) unless a `guard` literal is true."""
        for value in range(max(0, 1 - gap), len(first) + 1):
            less_than = [-exceeds for exceeds in first[value - 1 : value]]
            self.add_clause(*guard, *less_than, *second[value + gap - 1 : value + gap])
            if value + gap > len(second):
                break
