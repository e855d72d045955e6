"""The methods of sections 5.2 and 5.3, as one comparison on QAPLIB."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

import controllers
from controllers import Controller, Falcon, FixedWeights, Samples
from racing import Comparison
from solvers import data, qap

FAMILIES = ("bur", "chr", "els", "esc", "had", "kra", "lipa", "nug", "rou", "scr")
SOLVER = qap.Memetic(restart_distance=10)
FIXED_CONTROLLERS = {
    name.upper(): Controller(rule=FixedWeights([other == name for other in SOLVER.operators]))
    for name in SOLVER.operators
}
ADAPTIVE_PRESETS = {"RL": "q-learning", "PM": "pm", "AP": "ap", "MAB": "mab", "N": "uniform"}

FilesByFamily = Mapping[str, list[Path]]
ControllerTable = Mapping[tuple[str, str], Controller]


def find_instances(quick: bool) -> FilesByFamily:
    """Find QAPLIB's bur26a to scr20 by family, except esc8*, which only some editions have."""
    if quick:
        return {
            family: data.find(f"qaplib/{family}20*.dat")[:2] for family in ("chr", "nug", "rou")
        }
    return {family: data.find(f"qaplib/{family}[0-9][0-9]*.dat") for family in FAMILIES}


def build_comparison(
    controller_table: ControllerTable, files: FilesByFamily, seed_count: int
) -> Comparison:
    """Compare all methods on `files`. A method named after a family is that family's network."""
    configs = {method: {"method": method} for method, _ in controller_table}
    all_files = [file for family in files.values() for file in family]
    return Comparison(
        functools.partial(_run_method, controller_table),
        configs,
        all_files,
        seeds=seed_count,
        load=qap.read,
    )


def get_family(instance_name: str) -> str:
    return next(family for family in FAMILIES if instance_name.startswith(family))


def collect_samples(files: list[Path]) -> Samples:
    """Collect samples from one run of each fixed crossover on each of `files`."""
    recorders = [
        controller.replace(collect=SOLVER.generations) for controller in FIXED_CONTROLLERS.values()
    ]
    return Samples.join(
        SOLVER.run(instance, recorder, seed=0).controller.samples()
        for instance in map(qap.read, files)
        for recorder in recorders
    )


def sample_other_families(samples: Mapping[str, Samples], family: str) -> Samples:
    """Draw an average family's number of `samples` from the families other than `family`."""
    pool = Samples.join(
        family_samples for name, family_samples in samples.items() if name != family
    )
    rows = np.random.default_rng(0).permutation(len(pool))[: len(pool) // (len(samples) - 1)]
    before, after = pool.features[rows], pool.next_features[rows]
    return Samples(before, pool.operators[rows], pool.rewards[rows], after, pool.n_operators)


def build_controllers(files: FilesByFamily) -> ControllerTable:
    """Train the networks, and return the controller of each (method, test family)."""
    samples = {family: collect_samples(family_files) for family, family_files in files.items()}
    shared = {family: _train_network(value) for family, value in samples.items()}
    shared |= {
        name: controllers.preset(preset) for name, preset in ADAPTIVE_PRESETS.items()
    } | FIXED_CONTROLLERS
    controller_table = {(name, family): value for name, value in shared.items() for family in files}
    for family in files:
        controller_table["NN-D", family] = pooled_network = _train_network(
            sample_other_families(samples, family)
        )
        controller_table["NN-D, values", family] = pooled_network.replace(readout="values")
    return controller_table


def measure_operator_usage(
    controller_table: ControllerTable, files: FilesByFamily, network: str
) -> dict[str, float]:
    """Return the fraction of steps per crossover of `network`, on each family's last instance."""
    use_counts = sum(
        SOLVER.run(qap.read(family_files[-1]), controller_table[network, family]).uses
        for family, family_files in files.items()
    )
    return dict(
        zip(FIXED_CONTROLLERS, np.divide(use_counts, np.sum(use_counts)).tolist(), strict=True)
    )


def _train_network(samples: Samples) -> Controller:
    return Controller(rule=Falcon(readout="direct").train(samples))


def _run_method(
    controller_table: ControllerTable, config: dict[str, Any], instance: qap.Instance, seed: int
) -> float:
    controller = controller_table[config["method"], get_family(instance.name)]
    return SOLVER.run(instance, controller, seed=seed).cost
