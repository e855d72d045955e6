"""The race of Maturana et al. 2012, section 7.3.3: 225 configurations of ExCoDyMAB on SATLIB.

Set ``RACE_DATA``, fill it with ``race fetch``, and run this file with ``race tune``. The budget is
the full factorial design, so the fraction used is comparable with the paper's 15%.
For a trial with a small ``--budget``, add ``--method screen``.
"""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import controllers
from controllers import Controller, Window
from racing import Choice, FRace, Ordinal, Study
from solvers import data, sat

ROUND_COUNT = 80  # A round is one run on each training instance.
# The paper does not name its seven instances. None of these is a row of its Table 7.2.
TRAIN = (
    "uf250/uf250-02",
    "uuf250/uuf250-02",
    "flat200/flat200-2",
    "flat200/flat200-3",
    "satlib/f2000",
    "satlib/logistics.b",
    "satlib/par16-1-c",
)
TEST = [
    f"{family}{number}"
    for family in ("uf250/uf250-0", "uuf250/uuf250-0", "flat200/flat200-")
    for number in range(11, 21)
]
WINDOWS = {
    "A(10)": Window("average", 10),
    "A(50)": Window("average", 50),
    "E(10)": Window("extreme", 10),
    "E(50)": Window("extreme", 50),
    "I(1)": Window("instantaneous"),
}


class Trial(NamedTuple):
    """A formula file and a seed. A finite list of these limits the race to `ROUND_COUNT` rounds."""

    file: Path
    seed: int

    @property
    def name(self) -> str:
        return f"{self.file.name}, seed {self.seed}"


def build_trials(names: Sequence[str], round_count: int) -> list[Trial]:
    files = [data.path(f"sat/{name}.cnf") for name in names]
    return [Trial(file, seed) for seed, file in enumerate(files * round_count, 1)]


def build_controller(config: dict[str, Any], preset: str = "excodymab") -> Controller:
    parameters = {name: WINDOWS.get(value, value) for name, value in config.items()}
    return controllers.preset(preset, **parameters)


read_formula = functools.cache(sat.read)


def count_false_clauses(
    config: dict[str, Any], trial: Trial, _: int, preset: str = "excodymab"
) -> float:
    solver = sat.LocalSearchEA(steps=5000)
    return solver.run(
        read_formula(trial.file), build_controller(config, preset), seed=trial.seed
    ).cost


study = Study(
    target=count_false_clauses,
    space={
        "w1": Choice(list(WINDOWS)),
        "w2": Choice(list(WINDOWS)),
        "scale": Ordinal([5, 7, 10]),  # C
        "threshold": Ordinal([1, 3, 5]),  # γ
    },
    train=build_trials(TRAIN, ROUND_COUNT),
    test=build_trials(TEST, 1),
    deterministic=True,
    method=FRace(block_size=len(TRAIN), first_test=11),
    budget=225 * len(TRAIN) * ROUND_COUNT,
    default={"w1": "E(10)", "w2": "A(50)", "scale": 7, "threshold": 1},  # the paper's winner
)
