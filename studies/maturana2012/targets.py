"""The target functions. A separate module, so that editing a table does not invalidate journals."""

from pathlib import Path
from typing import Any

import numpy as np

from solvers import sat

CURVE_POINT_COUNT = 200


def count_false_clauses(config: dict[str, Any], formula: sat.Formula, seed: int) -> float:
    run = config["solver"].run(formula, config["controller"], seed=seed)
    return float(run.final_cost if config.get("final") else run.cost)


def run_and_save_curve(
    curve_directory: Path, config: dict[str, Any], formula: sat.Formula, seed: int
) -> float:
    """Return the run's cost, and save its convergence curve under `curve_directory`."""
    solver = config["solver"]
    run = solver.run(formula, config["controller"], seed=seed, trace=True)
    steps = np.linspace(0, solver.steps - 1, CURVE_POINT_COUNT).astype(int)
    (curve_directory / config["name"]).mkdir(parents=True, exist_ok=True)
    # A run that satisfies the formula stops early; mode="clip" repeats its last value.
    np.save(
        curve_directory / config["name"] / f"{seed}.npy",
        run.trace.best_cost.take(steps, mode="clip"),
    )
    return float(run.cost)
