import math

from racing import FRace, Integer, Study, tune


def test_evaluator_recomputes_whole_rows_and_raw_costs_are_stored():
    def compute_distances(runs, outcomes, instance):
        return [abs(outcome.cost - instance - 4) for outcome in outcomes]

    study = Study(
        lambda config, instance, seed: instance + config["n"],
        {"n": Integer(0, 8)},
        range(10),
        test=[20],
        budget=200,
        evaluator=compute_distances,
    )
    result = tune(study, workers=0)
    assert (result.best, result.validation.entries[0].mean) == ({"n": 4}, 0)
    assert max(record.outcome.cost for record in result.journal.read_runs()) == 24


def test_recurring_failure_from_evaluator_counts():
    def fail_lowest(runs, outcomes, instance):
        return [math.nan if (o.cost, instance) == (0, 2) else o.cost for o in outcomes]

    options = {"budget": 60, "evaluator": fail_lowest, "method": FRace()}
    study = Study(lambda config, *_: config["n"], {"n": Integer(0, 3)}, range(4), **options)
    assert tune(study, workers=0).survivors == [{"n": 1}]
