import dataclasses
import io

import pytest
from rich.console import Console

from racing import Choice, Mean, MeanRank, Runtime, Study, tune
from racing.analysis.summary import read_displayed_means
from racing.terminal.summary import print_tuning_summary


def make_study(target=lambda config, instance, seed: config["x"], **options):
    return Study(target, {"x": Choice([1, 2, 3])}, range(6), **{"budget": 60} | options)


def render_summary(result, width=200):
    stream, means = io.StringIO(), read_displayed_means(result, result.journal)
    print_tuning_summary(result, means, Console(file=stream, width=width))
    return stream.getvalue()


def render_words(study):
    return " ".join(render_summary(tune(study, workers=0)).split())


def test_the_winner_stays_on_one_line_to_be_pasted():
    study = Study(lambda c, i, s: 1, {"name": Choice(["a long value " * 9])}, [0], budget=9)
    result = tune(study, workers=0)
    assert f"Best: {result.best}" in render_summary(result, width=60).splitlines()


def test_a_shortened_list_of_instances_says_so():
    names = list(map(str, range(30)))
    result = dataclasses.replace(tune(make_study(), workers=0), broken_instances=names)
    assert "19, …; that decided nothing" in " ".join(render_summary(result).split())


@pytest.mark.parametrize(
    ("test", "header", "row"),
    [
        ([], "training set mean gain steps", "best 3 70"),
        ([7], "test set mean gain rank failures steps", " 0 70"),
    ],
)
def test_the_objective_and_numeric_metrics_are_shown(test, header, row):
    def target(config, instance, seed):
        return {"gain": config["x"], "steps": 70, "exit": "ok"}

    text = render_words(make_study(target, test=test, objective=Mean("gain", maximize=True)))
    assert header in text
    assert row in text
    assert "Objective: maximize the mean of gain." in text


def test_time_outs_have_a_column_and_the_mean_is_named_par_k():
    study = make_study(lambda c, i, s: i / 10, test=[7, 20], test_seeds=1, objective=Runtime(1))
    text = render_words(study)
    assert "test set PAR10 rank failures time-outs" in text
    assert "best 5.35 " in text


def test_an_initial_configuration_is_labelled():
    text = render_words(make_study(test=[7], initial=[{"x": 3}], default={"x": 2}))
    assert " initial 3 " in text


def test_the_rank_test_is_shown_under_a_rank_objective():
    options = {"test": [7], "default": {"x": 2}}
    assert "rank p" in render_words(make_study(objective=MeanRank(), **options))
    assert "rank p" not in render_words(make_study(**options))


def test_a_win_of_the_default_is_stated():
    text = render_words(make_study(default={"x": 1}))
    assert "The default won" in text
    assert "exact ties" not in text
    assert "default won" not in render_words(make_study(default={"x": 2}))


@pytest.mark.parametrize("test", [[], [7]])
def test_a_tie_of_the_default_is_stated(test):
    assert "wins exact ties" in render_words(make_study(lambda *_: 1, default={"x": 2}, test=test))


def test_a_table_that_is_too_wide_is_split_and_no_number_is_wrapped():
    def target(config, instance, seed):
        return {"cost": config["x"]} | {f"metric_{i}": 1000.25 + i for i in range(9)}

    result = tune(make_study(target, test=[7, 8, 9], default={"x": 2}), workers=0)
    text = render_summary(result, width=80)
    assert text.count("\ntest set ") == 3
    assert all(f" {1000.25 + i}" in text for i in range(9))
