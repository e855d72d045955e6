import ast
import math
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest

import racing
from racing import Choice, FRace, Integer, IteratedRace, Ordinal, Real, Study, tune
from racing.analysis.differences import compute_paired_difference
from racing.analysis.instances import compute_instance_differences
from racing.journal.history import read_history
from tests.report.helpers import MARKUP_TEXT, Page, interrupt_after, make_known_study, target


@pytest.fixture(scope="module")
def tuned():
    return tune(make_known_study(), workers=0)


def test_the_page_opens_with_the_verdict_and_a_winner_to_paste(tuned, tmp_path):
    page = Page.from_report(tuned, tmp_path)
    start = page.texts.index(tuned.validation.verdict)
    assert ast.literal_eval(page.texts[start + 2]) == tuned.best
    sections = ["The race", "Progress", "Validation", "Parameters", "Failures", "Time"]
    assert [text for text in page.texts[start:] if text in sections] == sections
    assert re.search(r"At or near a bound: rate = \S+ \(upper\)", page.text)
    assert "first tried" in page.texts  # screening has a layout of its own
    assert page.is_self_contained()
    assert page.is_drawable()


def test_each_instance_gets_the_paired_interval_of_its_seeds():
    result = tune(make_known_study(budget=60, test_seeds=4), workers=0)
    (winner, *_, default), history = result.validation.entries, read_history(result.journal)
    runs = sorted((r.run, r.outcome.cost) for r in result.journal.read_runs())
    own, baseline = (
        np.array([[cost] for run, cost in runs if run[:2] == (entry.config_id, 8)])
        for entry in (winner, default)
    )
    expected = compute_paired_difference(own, baseline, 1)
    test_runs = history[history.instance_index >= 6]
    [row] = compute_instance_differences(test_runs, winner, default, 1, [2])
    assert row == pytest.approx([np.mean(own - baseline), expected.low, expected.high])


def test_the_caption_gives_the_verdicts_relative_change(tuned, tmp_path):
    change, page = tuned.validation.relative_difference, Page.from_report(tuned, tmp_path)
    assert f"the difference is {100 * change.mean:+.4g}%" in page.text


def test_no_interval_is_drawn_or_printed_where_there_is_none(tmp_path):
    result = tune(make_known_study(budget=60, test=[2, 3], test_seeds=1), workers=0)
    page = Page.from_report(result, tmp_path)
    assert math.isnan(result.validation.entries[0].difference.low)
    assert "Over all instances" in page.text
    assert "(95% interval" not in page.text
    assert not page.find_elements("whisker")


@pytest.mark.parametrize("test", [[], [2, 3, 5]])
def test_the_page_names_the_objective_and_every_numeric_metric(test, tmp_path):
    def metrics_target(*run):
        return {"error": target(*run), "<b>steps": 1234.5}

    study = make_known_study(metrics_target, budget=60, test=test, objective=racing.Mean("error"))
    page = Page.from_report(tune(study, workers=0), tmp_path)
    assert {"mean error", "<b>steps", "1234.5"} <= set(page.texts)
    assert "minimize the mean of error" in page.text


def test_the_heatmap_has_a_cell_for_each_run_and_a_mark_for_each_elimination(tmp_path):
    result = tune(make_known_study(method=FRace(candidates=12)), workers=0)
    page = Page.from_report(result, tmp_path)
    cells = [a["d"].count("M") for shade in range(7) for a in page.find_elements(f"rank{shade}")]
    assert sum(cells) == result.evaluations
    assert len([a for a in page.find_elements("eliminated") if "x" in a]) == 12 - len(
        result.survivors
    )


def test_names_and_errors_stay_text(tmp_path):
    def failing_target(config, instance, seed):
        if config["x"] > 0.8:
            raise ValueError(MARKUP_TEXT)
        return config["x"] + len(config[MARKUP_TEXT])

    space = {MARKUP_TEXT: Choice([MARKUP_TEXT, "<i>"]), "x": Real(0, 1)}
    default = {MARKUP_TEXT: MARKUP_TEXT, "x": 0.5}
    study = Study(
        failing_target, space, ["<u>", "b"], test=["<img src=x>"], budget=80, default=default
    )
    result = tune(study, workers=0)
    page, notebook = Page.from_report(result, tmp_path), Page(result._repr_html_())
    assert f"ValueError: {MARKUP_TEXT}" in page.text
    assert "<img src=x>" in page.texts
    for document in (page, notebook):
        assert MARKUP_TEXT in document.texts
        assert result.validation.verdict in document.texts
        assert not {"script", "img", "u"} & set(document.tags)


@pytest.mark.parametrize("call_count", [0, 1, 3, 40, 170, 303])
def test_an_unfinished_run_has_a_report(call_count, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        tune(make_known_study(interrupt_after(call_count, target)), workers=0, out=tmp_path)
    page = Page(racing.load(tmp_path).report().read_text(encoding="utf-8"))
    assert "This run is unfinished" in page.text
    assert page.is_drawable()
    assert str(tmp_path) not in page.text


def compute_gaps(runs, outcomes, instance):
    return [outcome.cost - min(o.cost for o in outcomes) for outcome in outcomes]


DEGENERATE_STUDIES = {
    "all ties": lambda: make_known_study(lambda *run: 0, budget=60),
    "one run": lambda: make_known_study(budget=1),
    "one point": lambda: Study(lambda *run: 1, {"a": Choice([1])}, [1], budget=9, test=[2]),
    "one instance": lambda: Study(lambda c, i, s: c["a"], {"a": Integer(-9, 9)}, [1], budget=40),
    "huge costs": lambda: make_known_study(lambda *run: 1e150 * target(*run), budget=40),
    "failed tests": lambda: make_known_study(lambda c, i, s: c["rate"] / (s < 2**30), budget=40),
    "evaluator": lambda: make_known_study(
        evaluator=compute_gaps, method=IteratedRace(), budget=150
    ),
    "time budget": lambda: make_known_study(budget=racing.WallTime(0.05)),
    "object values": lambda: Study(
        lambda c, i, s: s % 7 + c["wide"] / 2**60,
        {
            "objects": Choice([lambda: 1, lambda: 2, None, (1, 2), math.inf, True, 1]),
            "many": Ordinal(range(500)),
            "wide": Integer(-(2**60), 2**60),
            "fixed": Real(3, 3),
        },
        [1, 2],
        budget=60,
    ),
}


@pytest.mark.filterwarnings("error", "ignore:The winner failed")
@pytest.mark.parametrize("name", DEGENERATE_STUDIES)
def test_degenerate_studies_have_reports_and_exports(name, tmp_path):
    result = tune(DEGENERATE_STUDIES[name](), workers=0)
    page = Page.from_report(result, tmp_path)
    assert page.is_drawable()
    assert not re.search(r"\bnan\b", page.text)
    assert result.to_frame()["step"].count() == result.evaluations
    assert sum(t.user_attrs["runs"] for t in result.to_optuna().trials) == result.evaluations


@pytest.mark.slow
def test_a_large_run_makes_a_small_page(tmp_path):
    def fast_target(config, size, seed):
        return config["rate"] + hash((seed, config["rate"])) % 97 / 50

    result = tune(make_known_study(fast_target, budget=12_000, method=FRace()), workers=0)
    assert result.evaluations > 10_000
    assert result.report(tmp_path / "page.html").stat().st_size < 400_000
    assert np.isfinite(read_history(result.journal).loss).all()


def test_the_report_needs_no_heavy_library(tmp_path):
    tune(make_known_study(budget=30), workers=0, out=tmp_path)
    code = (
        "import sys, racing; racing.load(sys.argv[1]).report();"
        "print({'matplotlib', 'optuna', 'pandas', 'scipy.stats'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True) == "set()\n"


def test_a_programs_winner_is_given_as_switches(tmp_path):
    program = racing.Command(["sh", "-c", "echo $2", "sh", "--size", "{n}", "--say={word}"])
    space = {"n": Integer(1, 2), "word": Choice(["a b"])}
    result = tune(Study(program, space, [0], budget=2, deterministic=True), workers=0)
    assert shlex.join(result.switches) in Page.from_report(result, tmp_path).texts
    assert result.switches[-1] == "--say=a b"


def test_a_run_without_a_directory_needs_a_file(tuned, tmp_path):
    with pytest.raises(racing.RacingError, match="name a file"):
        tuned.report()
    with pytest.raises(racing.RacingError, match="Cannot write"):
        tuned.report(tmp_path / "missing" / "page.html")


def test_the_largest_float_as_a_penalty_can_be_drawn(tmp_path):
    def penalized_target(config, instance, seed):
        return sys.float_info.max if config["x"] > 0.6 else config["x"]

    study = Study(penalized_target, {"x": Real(0, 1)}, [0], budget=40, deterministic=True)
    assert Page.from_report(tune(study, workers=0), tmp_path).is_drawable()
