"""Write uniform random 3-SAT formulas at the satisfiability threshold."""

import argparse
import random
from pathlib import Path

CLAUSES_PER_VARIABLE = 4.26


def generate_dimacs(variable_count: int, rng: random.Random) -> str:
    clause_count = round(CLAUSES_PER_VARIABLE * variable_count)
    lines = [f"p cnf {variable_count} {clause_count}"]
    for _ in range(clause_count):
        literals = [rng.choice((-1, 1)) * v for v in rng.sample(range(1, variable_count + 1), 3)]
        lines.append(" ".join(map(str, [*literals, 0])))
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variables", type=int, default=175)
    parser.add_argument("--count", type=int, default=40, help="formulas in each of the two sets")
    options = parser.parse_args()
    for name in ("train", "test"):
        output_directory = Path(__file__).parent / "formulas" / name
        output_directory.mkdir(parents=True, exist_ok=True)
        for index in range(options.count):
            text = generate_dimacs(options.variables, random.Random(f"{name} {index}"))
            (output_directory / f"{name}-{index:02}.cnf").write_text(text)
