from racing import CpuTime, IteratedRace, MeanRank, Real, Runtime, Study, tune
from racing.execution.scheduler import Scheduler
from racing.methods.scores import score_race_history
from racing.runs import Row
from tests.fixtures import make_bowl_study
from tests.methods.helpers import list_used_runs


def test_scores_allow_for_strength_of_other_candidates():
    early = {Row(i, 0): {0: 1.0, 1: 2.0, 2: 3.0, 3: 4.0} for i in range(5)}
    late = {Row(i, 1): {4: 500.0, 5: 700.0, 0: 900.0} for i in range(5)}
    scores = score_race_history(early | late, MeanRank())
    assert sorted(scores, key=scores.get) == [4, 5, 0, 1, 2, 3]


def test_winner_has_run_every_row():
    result = tune(make_bowl_study(method=IteratedRace(), budget=600), workers=0)
    rows = {}
    for record in result.journal.read_runs():
        rows.setdefault(record.run.config_id, set()).add(record.run[1:3])
    assert rows[result.survivor_ids[0]] == set.union(*rows.values())


def test_prefetched_runs_are_all_used(monkeypatch):
    prefetched = []
    monkeypatch.setattr(Scheduler, "prefetch_runs", lambda self, runs: prefetched.extend(runs))
    for budget in (150, 300, 700):
        prefetched.clear()
        result = tune(make_bowl_study(method=IteratedRace(), budget=budget), workers=0)
        assert prefetched
        assert set(prefetched) <= {record.run for record in list_used_runs(result)}


def test_fast_pilot_runs_do_not_inflate_first_race():
    def target(config, instance, seed):
        return 0.001 if instance < 5 else 10 + config["x"]

    options = {"objective": Runtime(20), "method": IteratedRace(shuffle=False, first_test=8)}
    study = Study(target, {"x": Real(0, 1)}, range(8), budget=CpuTime(400), **options)
    result = tune(study, workers=0)
    assert len(result.journal.read_points()) < 30
    assert result.instances_seen == 8
