"""The runs of `LocalSearchEA` from which `auto` learns.

Set ``RACE_DATA``. The last five files are from the SAT Race, which ``race fetch`` does not
download. `benchmarks/auto_quality.py` evaluates on other families.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from random import Random
from typing import NamedTuple

from research.sat_generators.composed.generator import generate_composed_formula
from research.sat_generators.families.colouring import build_schur_formula
from research.sat_generators.families.equations import build_xor_formula
from research.sat_generators.registry import get_families
from research.sat_generators.rewrites import rewrite_formula
from research.sat_generators.sampling import sample_log_uniform
from solvers import data, sat

FAMILIES = get_families("training")
GENERATED: dict[str, Callable[..., sat.Formula]] = {
    "flat200": partial(sat.flat_graph, 200, 479),
    "flat600": partial(sat.flat_graph, 600, 1440),
    "3-sat": partial(sat.random_ksat, 1000, 4250),
    "5-sat": partial(sat.random_ksat, 300, 6300, k=5),
    "schur140": lambda seed: build_schur_formula(140, 5),
    "xor600": partial(build_xor_formula, 600, 560),
}
FILES = {
    "logistics.a": "sat/satlib/logistics.a.cnf",
    "logistics.d": "sat/satlib/logistics.d.cnf",
    "par16": "sat/satlib/par16-1.cnf",
    "4blocks": "sat/satlib/4blocks.cnf",
    "g125": "sat/satlib/g125.17.cnf",
    "bmc": "sat/industrial/bmc-ibm-13.cnf",
    "goldb": "sat/industrial/goldb-heqc-k2mul.cnf",
    "manol": "sat/industrial/manol-pipe-c9.cnf",
    "schup": "sat/industrial/schup-l2s-abp4-1-k31.cnf",
    "hoons": "sat/industrial/hoons-vbmc-lucky7.cnf",
    "velev": "sat/industrial/velev-engi-uns-1.0-4nd.cnf",
}
# Cases per family in one batch. Each composed or rewritten formula is a family of its own.
CASES_PER_BATCH = dict.fromkeys((*FAMILIES, *GENERATED, *FILES), 3)
CASES_PER_BATCH |= {"composed": 280, "rewritten": 160, "small": 12}


class Case(NamedTuple):
    solver: sat.LocalSearchEA
    formula: sat.Formula


@cache
def _read_formula(family: str) -> sat.Formula:
    return sat.read(data.path(FILES[family]))


def _generate_small_formula(random: Random) -> sat.Formula:
    """Generate a formula whose optimum is found early and is often positive, so runs may idle."""
    n, seed = sample_log_uniform(random, 40, 400), random.getrandbits(32)
    ksat = sat.random_ksat(n, int(n * random.uniform(3.8, 5.5)), seed=seed)
    base_formula = random.choice([ksat, sat.flat_graph(n // 3, int(0.8 * n), seed=seed)])
    return sat.Formula(
        base_formula.n_variables, base_formula.clauses + random.choice([[], [[]], [[1], [-1]]])
    )


def create_formula(family: str, seed: int) -> sat.Formula:
    random = Random(f"formula {family} {seed}")
    if family == "composed":
        return generate_composed_formula(random)
    if family == "rewritten":
        return rewrite_formula(create_formula(random.choice([*FAMILIES]), 1000 + seed), random)
    if family == "small":
        return _generate_small_formula(random)
    if family in FILES:
        return _read_formula(family)
    return GENERATED[family](seed=seed) if family in GENERATED else FAMILIES[family](seed)


def create_case(family: str, seed: int) -> Case:
    """Create a formula with `work` near 2,000·√variables; every fifth seed varies the solver."""
    random, formula = Random(f"{family} {seed}"), create_formula(family, seed)
    baseline = 2000 * math.sqrt(formula.n_variables)
    work = int(baseline * random.lognormvariate(0, 0.4))
    variants = [
        sat.LocalSearchEA(steps=random.choice([300, 1000, 1000, 3000])),
        sat.LocalSearchEA(steps=random.choice([500, 1500]), wave=random.choice(["A", "B"])),
        sat.LocalSearchEA(work=work, population=random.choice([2, 5, 10, 30])),
        sat.LocalSearchEA(work=work, wave="B"),
        sat.LocalSearchEA(work=int(baseline * random.choice([0.1, 0.2, 4, 8]))),
    ]
    return Case(random.choice(variants) if seed % 5 == 4 else sat.LocalSearchEA(work=work), formula)


def list_cases(batches: range) -> list[tuple[str, int]]:
    """Return the arguments of `create_case` for `batches`. No two batches share a case."""
    return [
        (family, seed)
        for family, case_count in CASES_PER_BATCH.items()
        for seed in range(batches.start * case_count, batches.stop * case_count)
    ]
