"""Rewrites that derive new search landscapes from a formula, as preprocessors and modellers do.

Each rewrite modifies an `Encoding` in place and preserves its planted solution.
"""

from collections import Counter, defaultdict
from itertools import chain, combinations, pairwise
from random import Random

from research.sat_generators.encoding import Encoding, PlantedFormula
from research.sat_generators.sampling import randomize_signs, sample_log_uniform
from solvers import sat

MAX_VARIABLES = 10_000
MAX_CLAUSES = 80_000
SHORT_CLAUSE_LENGTH = 8  # limits the steps whose cost is superlinear in the clause length


def rewrite_formula(formula: sat.Formula, rng: Random) -> sat.Formula:
    """Apply one to three random rewrites to `formula`, which must have a non-empty clause.

    A `PlantedFormula` stays planted; other formulas may gain or lose solutions. A rewrite is
    skipped if it changes few clauses, exceeds `MAX_VARIABLES` or `MAX_CLAUSES`, or leaves less than
    a fifth of the variables. An input that exceeds a limit is first truncated.
    """
    is_planted = isinstance(formula, PlantedFormula)
    values = rng.choices((0, 1), k=formula.n_variables)
    solution = formula.solution if isinstance(formula, PlantedFormula) else values
    cnf = _renumber_variables(solution, _truncate_to_limits(formula.clauses, rng))
    min_variables, remaining = len(cnf.solution) / 5, rng.randint(1, 3)
    for rewrite in rng.sample(REWRITES, len(REWRITES)):
        draft = Encoding()
        draft.solution, draft.clauses = cnf.solution.copy(), cnf.clauses.copy()
        rewrite(draft, rng)
        if not (0 < len(draft.clauses) <= MAX_CLAUSES and all(draft.clauses)):
            continue
        if _count_changed_clauses(cnf, draft) < len(cnf.solution) / 20:
            continue
        draft = _renumber_variables(draft.solution, draft.clauses)
        if min_variables <= len(draft.solution) <= MAX_VARIABLES:
            cnf, remaining = draft, remaining - 1
        if not remaining:
            break
    return cnf.build_planted_formula() if is_planted else cnf.build_formula()


def repeat_clause_class(cnf: Encoding, rng: Random) -> None:
    cnf.clauses += [cnf.clauses[i] for i in _sample_clause_class(cnf, rng)] * rng.randint(1, 3)


def drop_clause_class(cnf: Encoding, rng: Random) -> None:
    drop_probability = rng.uniform(0.3, 1.3)
    dropped = {i for i in _sample_clause_class(cnf, rng) if rng.random() < drop_probability}
    cnf.clauses = [clause for i, clause in enumerate(cnf.clauses) if i not in dropped]


def fix_variables(cnf: Encoding, rng: Random) -> None:
    """Fix variables at their values in `cnf.solution`; fewer if it does not satisfy the clauses."""
    is_satisfied = all(any(map(cnf.get_value, clause)) for clause in cnf.clauses)
    cnf.fix_planted_values(
        _sample_variables(cnf, rng, *((0.02, 0.3) if is_satisfied else (0.005, 0.03)))
    )
    if rng.random() < 0.5:
        _propagate_units(cnf, assign_pure=False)


def simplify_formula(cnf: Encoding, rng: Random) -> None:
    _propagate_units(cnf, assign_pure=True)


def split_clauses(cnf: Encoding, rng: Random) -> None:
    """Split long clauses into chains, where each link variable implies the remaining literals."""
    max_length = max(map(len, cnf.clauses))
    step = sample_log_uniform(rng, 1, max(1, min(max_length // 3, 5)))
    for i, clause in enumerate(cnf.clauses):
        if len(clause) > step + 2 and len(cnf.solution) + len(clause) // step <= MAX_VARIABLES:
            tail = clause[-step - 1 :]
            for stop in range(len(clause) - step - 1, 1, -step):
                link = cnf.add_variable(any(map(cnf.get_value, tail)))
                cnf.add_clause(-link, *tail)
                tail = [*clause[max(1, stop - step) : stop], link]
            cnf.clauses[i] = [clause[0], *tail]


def copy_variables(cnf: Encoding, rng: Random) -> None:
    """Distribute a variable's occurrences over copies, made equivalent in a chain or a star."""
    counts = Counter(map(abs, chain.from_iterable(cnf.clauses)))
    chosen = _sample_variables(cnf, rng, 0.05, 0.6)
    if rng.random() < 0.5:
        chosen = [variable for variable, _ in counts.most_common(len(chosen))]
    max_copies, is_star = sample_log_uniform(rng, 2, 12), rng.random() < 0.5
    copies = {}
    for v in chosen:
        copy_count = min(max_copies - 1, counts[v] - 1, MAX_VARIABLES - len(cnf.solution))
        copies[v] = [v, *(cnf.add_variable(cnf.get_value(v)) for _ in range(copy_count))]
    cnf.clauses = [
        [_copy_sign(x, rng.choice(copies[abs(x)])) if abs(x) in copies else x for x in clause]
        for clause in cnf.clauses
    ]
    for v, group in copies.items():
        for a, b in pairwise(group):
            source = v if is_star else a
            cnf.clauses += [[-source, b], [source, -b]]


def eliminate_variables(cnf: Encoding, rng: Random) -> None:
    """Eliminate variables that share no clause by resolution, if that adds few clauses."""
    occurrences, max_growth = _index_occurrences(cnf), sample_log_uniform(rng, 2, 40)
    removed: set[int] = set()
    for v in _sample_variables(cnf, rng, 0.5, 1):
        clause_indices = occurrences[v] + occurrences[-v]
        if len(occurrences[v]) * len(occurrences[-v]) > 4 * len(clause_indices) + max_growth:
            continue
        if any(
            i in removed or len(cnf.clauses[i]) > 4 * SHORT_CLAUSE_LENGTH for i in clause_indices
        ):
            continue
        if any(_is_tautology(cnf.clauses[i]) for i in clause_indices):
            continue
        candidates = (
            _resolve_clauses(cnf, i, j, v) for i in occurrences[v] for j in occurrences[-v]
        )
        resolvents = [clause for clause in candidates if not _is_tautology(clause)]
        if len(resolvents) <= len(clause_indices) + max_growth:
            removed.update(clause_indices)
            cnf.clauses += resolvents
    cnf.clauses = [clause for i, clause in enumerate(cnf.clauses) if i not in removed]


def add_resolvents(cnf: Encoding, rng: Random) -> None:
    """Add the shortest of a random sample of resolvents, as clause learning does."""
    occurrences = _index_occurrences(cnf)
    target_count = min(
        round(len(cnf.clauses) * rng.uniform(0.2, 1)), MAX_CLAUSES - len(cnf.clauses)
    )
    resolvents = set()
    for i in rng.choices(range(len(cnf.clauses)), k=2 * target_count):
        pivot = rng.choice(cnf.clauses[i])
        if occurrences[-pivot]:
            j = rng.choice(occurrences[-pivot])
            if len(cnf.clauses[i]) + len(cnf.clauses[j]) <= 2 * SHORT_CLAUSE_LENGTH:
                resolvents.add(tuple(_resolve_clauses(cnf, i, j, pivot)))
    resolvents -= {tuple(sorted(clause)) for clause in cnf.clauses}
    candidates = [list(clause) for clause in sorted(resolvents) if not _is_tautology(list(clause))]
    rng.shuffle(candidates)
    cnf.clauses += sorted(candidates, key=len)[:target_count]


def factor_literal_pairs(cnf: Encoding, rng: Random) -> None:
    """Replace each frequent a ∨ b by a new variable that implies it or is equivalent to it."""
    pairs = {
        i: list(combinations(sorted(clause[:SHORT_CLAUSE_LENGTH]), 2))
        for i, clause in enumerate(cnf.clauses)
        if len(clause) > 2
    }
    frequent = Counter(chain.from_iterable(pairs.values())).most_common(
        _sample_new_variable_count(cnf, rng)
    )
    rank = {pair: index for index, (pair, _) in enumerate(frequent)}
    is_equivalence = rng.random() < 0.5
    auxiliaries: dict[tuple[int, int], int] = {}
    for i, candidates in pairs.items():
        if pair := min(filter(rank.__contains__, candidates), key=rank.__getitem__, default=None):
            if pair not in auxiliaries:
                auxiliaries[pair] = cnf.add_variable(any(map(cnf.get_value, pair)))
                cnf.add_clause(-auxiliaries[pair], *pair)
                cnf.clauses += [[auxiliaries[pair], -x] for x in pair if is_equivalence]
            cnf.clauses[i] = [auxiliaries[pair], *(x for x in cnf.clauses[i] if x not in pair)]


def add_underconstrained_variables(cnf: Encoding, rng: Random) -> None:
    """Add variables that are mostly unconstrained, like the outputs of partially defined gates."""
    inputs = range(1, len(cnf.solution) + 1)
    width, clause_count = rng.randint(1, 4), rng.randint(1, 3)
    for _ in range(_sample_new_variable_count(cnf, rng)):
        [literal] = randomize_signs(rng, [cnf.add_variable(0)])
        cnf.solution[-1] = int(literal > 0)
        for _ in range(clause_count):
            cnf.add_clause(
                literal, *randomize_signs(rng, rng.sample(inputs, min(width, len(inputs))))
            )


def guard_blocks(cnf: Encoding, rng: Random) -> None:
    """Guard blocks of clauses with selector variables, so that one flip disables a whole block."""
    guarded = rng.choice([_sample_clause_class(cnf, rng), list(range(len(cnf.clauses)))])
    block_size = max(
        sample_log_uniform(rng, 3, 100),
        len(guarded) // max(1, _sample_new_variable_count(cnf, rng)) + 1,
    )
    weight = rng.randint(1, 3)
    for start in range(0, len(guarded), block_size):
        selector = cnf.add_variable(1)
        cnf.clauses += [[selector]] * weight
        for i in guarded[start : start + block_size]:
            cnf.clauses[i] = [-selector, *cnf.clauses[i]]


def merge_variables(cnf: Encoding, rng: Random) -> None:
    """Replace variables by others of the same planted value: arbitrary ones, or a few hubs."""
    merged = set(_sample_variables(cnf, rng, 0.1, 0.5))
    kept = [v for v in _sample_variables(cnf, rng, 1, 1) if v not in merged]
    hub_count = rng.choice([len(kept), sample_log_uniform(rng, 2, 30)])
    targets = [[v for v in kept if cnf.get_value(v) == value][:hub_count] for value in (0, 1)]
    replacements = {v: rng.choice(targets[cnf.get_value(v)] or [v]) for v in sorted(merged)}
    clauses = (
        {_copy_sign(x, replacements.get(abs(x), abs(x))) for x in clause} for clause in cnf.clauses
    )
    cnf.clauses = [clause for clause in map(sorted, clauses) if not _is_tautology(clause)]


REWRITES = (
    repeat_clause_class,
    drop_clause_class,
    fix_variables,
    simplify_formula,
    split_clauses,
    copy_variables,
    eliminate_variables,
    add_resolvents,
    factor_literal_pairs,
    add_underconstrained_variables,
    guard_blocks,
    merge_variables,
)


def _truncate_to_limits(clauses: list[list[int]], rng: Random) -> list[list[int]]:
    eligible = [clause for clause in clauses if clause and max(map(abs, clause)) <= MAX_VARIABLES]
    dropped = set(rng.sample(range(len(eligible)), max(0, len(eligible) - MAX_CLAUSES)))
    return [clause for i, clause in enumerate(eligible) if i not in dropped]


def _count_changed_clauses(before: Encoding, after: Encoding) -> int:
    """Count the clauses that were added or removed between `before` and `after`."""
    counts = Counter(map(tuple, before.clauses))
    counts.subtract(map(tuple, after.clauses))
    return sum(map(abs, counts.values()))


def _sample_clause_class(cnf: Encoding, rng: Random) -> list[int]:
    """Return the indices of a class of clauses of similar length and signs, weighted by √size."""
    shapes = defaultdict(list)
    for i, clause in enumerate(cnf.clauses):
        negative_fraction = sum(literal < 0 for literal in clause) / len(clause)
        shapes[min((len(clause) - 1).bit_length(), 4), round(2 * negative_fraction)].append(i)
    classes = list(shapes.values())
    return rng.choices(classes, [len(members) ** 0.5 for members in classes])[0]


def _sample_variables(
    cnf: Encoding, rng: Random, min_fraction: float, max_fraction: float
) -> list[int]:
    """Sample between `min_fraction` and `max_fraction` of the variables, in random order."""
    variable_count = len(cnf.solution)
    return rng.sample(
        range(1, variable_count + 1),
        max(
            1, sample_log_uniform(rng, min_fraction * variable_count, max_fraction * variable_count)
        ),
    )


def _sample_new_variable_count(cnf: Encoding, rng: Random) -> int:
    """Sample how many variables to add, without doubling them or exceeding `MAX_VARIABLES`."""
    variable_count = len(cnf.solution)
    return min(
        sample_log_uniform(rng, variable_count / 4, variable_count), MAX_VARIABLES - variable_count
    )


def _index_occurrences(cnf: Encoding) -> defaultdict[int, list[int]]:
    occurrences = defaultdict(list)
    for i, clause in enumerate(cnf.clauses):
        for literal in clause:
            occurrences[literal].append(i)
    return occurrences


def _propagate_units(cnf: Encoding, *, assign_pure: bool) -> None:
    """Propagate units, and pure literals if `assign_pure`. A conflict leaves an empty clause."""
    occurrences = _index_occurrences(cnf)
    counts = Counter({literal: len(indices) for literal, indices in occurrences.items()})
    unfalsified = list(map(len, cnf.clauses))
    queue = [clause[0] for clause in cnf.clauses if len(clause) == 1]
    queue += [literal for literal in counts if assign_pure and not counts[-literal]]
    assigned: set[int] = set()
    satisfied: set[int] = set()
    for literal in queue:
        if literal in assigned or -literal in assigned:
            continue
        assigned.add(literal)
        for i in sorted(set(occurrences[literal]) - satisfied):
            satisfied.add(i)
            counts.subtract(cnf.clauses[i])
            queue += [-x for x in cnf.clauses[i] if assign_pure and not counts[x]]
        for i in occurrences[-literal]:
            unfalsified[i] -= 1
            if unfalsified[i] == 1 and i not in satisfied:
                queue += [x for x in cnf.clauses[i] if -x not in assigned]
    remaining = (clause for i, clause in enumerate(cnf.clauses) if i not in satisfied)
    cnf.clauses = [[x for x in clause if -x not in assigned] for clause in remaining]


def _resolve_clauses(cnf: Encoding, i: int, j: int, pivot: int) -> list[int]:
    return sorted((set(cnf.clauses[i]) - {pivot}) | (set(cnf.clauses[j]) - {-pivot}))


def _is_tautology(clause: list[int]) -> bool:
    return not set(clause).isdisjoint(-literal for literal in clause)


def _copy_sign(literal: int, variable: int) -> int:
    return variable if literal > 0 else -variable


def _renumber_variables(solution: list[int], clauses: list[list[int]]) -> Encoding:
    cnf = Encoding()
    used = sorted(set(map(abs, chain.from_iterable(clauses))))
    new_literals = {v: cnf.add_variable(solution[v - 1]) for v in used}
    new_literals |= {-old: -new for old, new in new_literals.items()}
    cnf.clauses = [[new_literals[literal] for literal in clause] for clause in clauses]
    return cnf
