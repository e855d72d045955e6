"""Time a controller's step (select and update), in a compiled loop and from plain Python.

python -m benchmarks.controller_overhead [--steps N] [--operators K]... [PRESET]...
"""

import time
from collections.abc import Callable

import click
import numpy as np

import controllers
from benchmarks.measurement import print_header, print_row
from controllers import Feedback, State, kernel
from solvers.sat import advice

REPEATS = 5
PYTHON_STEPS_RATIO = 10
ADVISED = "auto-advised"  # with the trained policy, if the number of operators matches
NAMES = [ADVISED, *controllers.PRESETS]


def generate_feedback(rows: int = 1 << 14) -> np.ndarray:
    """Generate 3 measures and 15 features per row, random so that branches are unpredictable."""
    effects = np.random.default_rng(0).random((rows, 18))
    effects[:, :2] -= 0.5
    effects[:, 2] = np.ceil(10 * effects[:, 2])
    return effects


@kernel
def run_compiled_loop(state: State, effects: np.ndarray, steps: int) -> None:
    for step in range(steps):
        effect = effects[step & (len(effects) - 1)]
        if controllers.needs_features(state):
            controllers.observe(state, effect[3:])
        feedback = Feedback(
            gain=effect[0],
            diversity=effect[1],
            work=effect[2],
            scans=effect[2],
            quality_level=effect[3],
            diversity_level=effect[4],
            progress=step / steps,
            cost=effect[2],
        )
        controllers.update(state, controllers.select(state), feedback)


def run_python_loop(state: State, effects: np.ndarray, steps: int) -> None:
    measures, features = effects[:256, :3].tolist(), list(effects[:256, 3:])
    observes = controllers.needs_features(state)
    for step in range(steps):
        gain, diversity, work = measures[step & 255]
        if observes:
            state.observe(features[step & 255])
        state.update(state.select(), gain, diversity=diversity, work=work, progress=step / steps)


def start_controller(name: str, n_operators: int, seed: int) -> State:
    if name != ADVISED:
        return controllers.preset(name).start(n_operators, seed=seed)
    policy = advice.create_policy() if n_operators == len(advice.ROLES) else None
    return controllers.preset("auto").start(n_operators, seed=seed, advice=policy)


def measure_step_nanoseconds(
    loop: Callable[..., None], name: str, n_operators: int, steps: int
) -> float:
    """Return the median time per step over `REPEATS` runs, after one that compiles."""
    effects, times = generate_feedback(), []
    for seed in range(1 + REPEATS):
        state = start_controller(name, n_operators, seed)
        start_time = time.perf_counter_ns()
        loop(state, effects, steps)
        times.append(time.perf_counter_ns() - start_time)
    return float(np.median(times[1:])) / steps


@click.command(help=__doc__)
@click.argument("presets", nargs=-1, type=click.Choice(NAMES))
@click.option("--steps", default=200_000, type=click.IntRange(PYTHON_STEPS_RATIO))
@click.option("--operators", multiple=True, default=[6, 307], type=click.IntRange(1))
def main(presets: tuple[str, ...], steps: int, operators: tuple[int, ...]) -> None:
    columns = [(f"compiled, K = {k}", run_compiled_loop, k, steps) for k in operators]
    columns += [
        (f"Python, K = {operators[0]}", run_python_loop, operators[0], steps // PYTHON_STEPS_RATIO)
    ]
    print_header("ns a step", *(title for title, *_ in columns))
    for name in presets or NAMES:
        print_row(
            name,
            *(f"{measure_step_nanoseconds(loop, name, k, n):,.0f}" for _, loop, k, n in columns),
        )


if __name__ == "__main__":
    main()
