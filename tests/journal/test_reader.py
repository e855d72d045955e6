from racing import FRace, Integer, Study, tune
from racing.runs import Status


def create_journal():
    def target(config, instance, seed):
        return 1 / (instance * (instance + config["n"] - 1))

    study = Study(target, {"n": Integer(0, 2)}, range(3), budget=30, method=FRace())
    return tune(study, workers=0).journal


def test_runs_are_selected_by_configuration_across_pages(monkeypatch):
    journal = create_journal()
    expected = [record.run for record in journal.read_runs() if record.run.config_id != 1]
    monkeypatch.setattr("racing.journal.reader._PAGE_SIZE", 4)
    assert [record.run for record in journal.read_runs([2, 0])] == expected
    assert len(expected) > 4
    assert not list(journal.read_runs([]))


def test_failed_instances_have_no_run_with_another_status():
    journal = create_journal()
    assert journal.find_failed_instances([Status.FAILED]) == [0]
    assert journal.find_failed_instances([Status.TIMED_OUT]) == []
