import io

import numpy as np
import pytest

from solvers import plots
from solvers.run import Run
from solvers.trace import Trace


def create_run(operators, costs, names=("cheap", "expensive"), traced=True):
    operators, costs = np.array(operators), np.array(costs, dtype=float)
    work = np.cumsum(1 + 2 * (operators == 1))
    return Run(
        cost=costs[-1],
        solution=None,
        final_cost=costs[-1],
        steps=len(costs),
        work=work[-1],
        operators=names,
        uses=np.bincount(operators),
        controller=None,
        trace=Trace(operators, work, costs, costs, costs, costs) if traced else None,
    )


def measure_band_heights(axes, x):
    ys = np.linspace(0.005, 0.995, 100)
    bands = (band.get_paths()[0] for band in axes.collections)
    return [band.contains_points([(x, y) for y in ys]).mean() for band in bands]


def test_convergence_is_the_median_and_short_runs_keep_their_last_value():
    runs = [
        create_run([0] * 3, [9, 5, 1]),
        create_run([0] * 3, [8, 7, 6]),
        create_run([0] * 2, [7, 0]),
    ]
    assert plots.convergence(runs).lines[0].get_xydata().tolist() == [[1, 8], [2, 5], [3, 1]]
    line = plots.convergence(create_run([0, 1], [5, 2]), against="work").lines[0]
    assert line.get_xydata().tolist() == [[1, 5], [2, 5], [3, 5], [4, 2]]


def test_operator_use_shows_fractions_of_steps_or_work():
    run = create_run([0, 0, 0, 1, 1, 1, 1, 1], [0] * 8)
    axes = plots.operator_use(run, bins=2)
    assert (measure_band_heights(axes, 2), measure_band_heights(axes, 6)) == ([0.75, 0.25], [0, 1])
    by_work = plots.operator_use(run, against="work", bins=1)
    assert measure_band_heights(by_work, 9) == pytest.approx([3 / 18, 15 / 18], abs=0.01)


def test_rare_operators_share_a_band():
    run = create_run([*range(307), 200], [0] * 308, names=tuple(map(str, range(307))))
    labels = [text.get_text() for text in plots.operator_use(run).get_legend().get_texts()]
    assert (len(labels), labels[0], labels[-1]) == (20, "288 others", "200")


def test_names_stay_text():
    names = ("_hidden", r"$\broken{$")
    run = create_run([0, 1], [2, 1], names)
    for axes in (plots.convergence(dict.fromkeys(names, run), log=True), plots.operator_use(run)):
        axes.figure.savefig(io.BytesIO(), format="svg")
        assert {text.get_text() for text in axes.get_legend().get_texts()} == set(names)


def record_history(work_unit):
    history = plots.History(["cheap", "expensive"])
    for operator, cost in [(0, 5), (1, 2), (0, 4), (0, 1)]:
        history.record(operator, cost, work=work_unit * (1 + 2 * operator))
    return history


def test_a_history_is_drawn_like_a_run():
    history = record_history(1)
    for measure, expected in [("best_cost", [5, 2, 2, 1]), ("cost", [5, 2, 4, 1])]:
        line = plots.convergence({"own": [history]}, measure=measure).lines[0]
        assert line.get_ydata().tolist() == expected
    assert measure_band_heights(plots.operator_use(history, bins=1), 2) == [0.75, 0.25]


@pytest.mark.parametrize("log", [False, True])
def test_work_in_seconds_is_not_rounded(log):
    history = record_history(0.001)
    points = plots.convergence(history, against="work", log=log).lines[0].get_xydata()
    assert points[[0, -1]].ravel() == pytest.approx([0.001, 5, 0.006, 1])
    axes = plots.operator_use(history, against="work", bins=1)
    assert axes.get_xlim() == pytest.approx((0, 0.006))
    assert measure_band_heights(axes, 0.003) == [0.5, 0.5]


def test_invalid_arguments_raise_descriptive_errors():
    run = create_run([0], [1])
    for call, message in [
        (lambda: plots.convergence(create_run([0], [1], traced=False)), "trace=True"),
        (lambda: plots.convergence([]), "no step"),
        (lambda: plots.operator_use(plots.History(["only"])), "no step"),
        (lambda: plots.History(["only"]).record(1, 0), "operator must be an integer from 0 to 0"),
        (lambda: plots.convergence(record_history(1), measure="diversity"), "no values of div"),
        (lambda: plots.convergence(record_history(0), against="work"), "total work of 0"),
        (lambda: plots.convergence(run, measure="speed"), "measure must be"),
        (lambda: plots.operator_use(run, against="time"), "against must be"),
        (lambda: plots.operator_use([run, create_run([0], [1], ("other",))]), "same operators"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
