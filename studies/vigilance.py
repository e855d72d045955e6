"""Race FL-FALCON's vigilance and related settings on QAPLIB (after Teng et al. 2016).

Set ``RACE_DATA``, fill it with ``race fetch qaplib``, and run this file with ``race tune``.
Three disjoint sets of families supply the networks' training samples, the race's instances and
the test set. Trained networks are cached in ``race-runs/networks``, which may be deleted.
For a trial with a small ``--budget``, add ``--method screen``.
"""

import functools
import hashlib
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

import controllers
from controllers import Controller, Falcon, FixedWeights, Samples
from racing import Choice, FRace, Real, Study
from solvers import data, qap

SOLVER = qap.Memetic(restart_distance=10)
NETWORK_DIRECTORY = "race-runs/networks"


def find_qaplib_files(*patterns: str) -> list[Path]:
    return [file for pattern in patterns for file in data.find(f"qaplib/{pattern}.dat")]


# `TRAIN` and `TEST` have sizes at which not every run reaches the optimum.
SAMPLE_INSTANCES = find_qaplib_files("bur26?")
TRAIN = find_qaplib_files("chr2??", "lipa[345]0a", "kra30?")
TEST = find_qaplib_files("tai[23][05]a", "tai40a", "ste36?", "tho[34]0", "sko4?")


def load_instance(file: Path) -> tuple[qap.Instance, int]:
    """Return the instance in `file` and its best known cost."""
    return qap.read(file), qap.read_solution(file.with_suffix(".sln")).cost


@functools.cache
def collect_samples() -> Samples:
    """Collect training samples from one run of each crossover on each of `SAMPLE_INSTANCES`."""
    fixed_controllers = [
        Controller(rule=FixedWeights(weights), collect=SOLVER.generations)
        for weights in np.eye(len(SOLVER.operators)).tolist()
    ]
    return Samples.join(
        SOLVER.run(instance, controller, seed=1).controller.samples()
        for instance in map(qap.read, SAMPLE_INSTANCES)
        for controller in fixed_controllers
    )


def get_network_path(rule: Falcon) -> Path:
    """Return a path keyed by all training inputs: `rule`, the samples and the source code."""
    digest = hashlib.sha256(repr(rule).encode())
    for column in (
        collect_samples().features,
        collect_samples().operators,
        collect_samples().rewards,
    ):
        digest.update(column.tobytes())
    for source in sorted(Path(controllers.__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    return Path(NETWORK_DIRECTORY, f"{digest.hexdigest()[:20]}.json")


@functools.lru_cache(maxsize=256)
def load_or_train_network(rule: Falcon) -> Falcon:
    """Load the cached network of `rule`. The first worker to take the file lock trains it."""
    path = get_network_path(rule)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            temporary_path = path.with_suffix(".part")
            rule.train(collect_samples()).save(temporary_path)
            temporary_path.replace(path)
    return Falcon.load(path)


def build_controller(config: dict[str, Any]) -> Controller:
    return Controller(rule=load_or_train_network(Falcon(**config)))


def compute_percent_gap(
    config: dict[str, Any], problem: tuple[qap.Instance, int], seed: int
) -> float:
    instance, best_known = problem
    run = SOLVER.run(instance, build_controller(config), seed=seed)
    return 100 * (run.cost / best_known - 1)


study = Study(
    target=compute_percent_gap,
    space={
        "vigilance": Real(0.5, 0.99),
        "reward_vigilance": Real(0.5, 0.99),
        "perform_vigilance": Real(0, 0.95),
        "choice": Real(0.001, 1, log=True),
        "learning_rate": Real(0.1, 1),
        "readout": Choice(["direct", "values"]),
        "target": Choice(["reward", "q"]),
    },
    train=TRAIN,
    test=TEST,
    test_seeds=10,
    load=load_instance,
    # Few candidates with many runs each, because every candidate trains and stores a network.
    method=FRace(candidates=100, first_test=len(TRAIN)),
    budget=3000,
    default={  # The paper's readout; it gives no values, so these are `Falcon`'s defaults.
        "vigilance": 0.95,
        "reward_vigilance": 0.9,
        "perform_vigilance": 0,
        "choice": 0.1,
        "learning_rate": 1,
        "readout": "direct",
        "target": "reward",
    },
)
