"""The commands. Each imports its module lazily, because importing a study requires the data."""

import click

from studies._experiment import Experiment, build_command


def run_table_7_1(experiment: Experiment) -> None:
    """Race 225 configurations of ExCoDyMAB."""
    from studies.maturana2012 import selection

    selection.run_table_7_1(experiment)


def run_table_7_2(experiment: Experiment) -> None:
    """Race three controllers; compare the winners with uniform choice."""
    from studies.maturana2012 import selection

    selection.run_table_7_2(experiment)


def run_readings(experiment: Experiment) -> None:
    """Repeat part of Table 7.2 under other readings of the paper."""
    from studies.maturana2012 import selection

    selection.run_readings(experiment)


def run_table_7_3(experiment: Experiment) -> None:
    """Compare Blacksmith with single crossovers."""
    from studies.maturana2012 import management

    management.run_table_7_3(experiment)


def run_figure_7_7(experiment: Experiment) -> None:
    """Plot how the twelve controllers and the baselines converge."""
    from studies.maturana2012 import management

    management.run_figure_7_7(experiment)


_COMMANDS = {
    "table-7.1": run_table_7_1,
    "table-7.2": run_table_7_2,
    "readings": run_readings,
    "table-7.3": run_table_7_3,
    "figure-7.7": run_figure_7_7,
}
main = click.Group(
    commands=[
        build_command(name, "maturana2012", function) for name, function in _COMMANDS.items()
    ],
    help="The experiments of Maturana et al. 2012, on the files under RACE_DATA.",
)

if __name__ == "__main__":
    main()
