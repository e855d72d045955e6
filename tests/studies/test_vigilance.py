import dataclasses
import importlib
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from controllers import Falcon
from racing import FRace, tune

pytestmark = pytest.mark.slow


@pytest.fixture
def vigilance(shared, monkeypatch, tmp_path):
    monkeypatch.setenv("RACE_DATA", str(shared / "data"))
    monkeypatch.chdir(tmp_path)
    module = importlib.import_module("studies.vigilance")
    module.load_or_train_network.cache_clear()
    return module


@pytest.fixture
def trained_rules(monkeypatch):
    rules, train = [], Falcon.train
    monkeypatch.setattr(Falcon, "train", lambda *call: rules.append(call[0]) or train(*call))
    return rules


def test_sample_training_and_test_families_are_disjoint(vigilance):
    instance_sets = vigilance.SAMPLE_INSTANCES, vigilance.study.train, vigilance.study.test
    families = [{re.match("[a-z]+", file.name)[0] for file in files} for files in instance_sets]
    assert len(set.union(*families)) == sum(map(len, families))


def test_concurrent_workers_share_one_trained_network(vigilance, trained_rules):
    vigilance.collect_samples()
    # `__wrapped__` bypasses the in-memory cache, as a separate process would.
    with ThreadPoolExecutor(4) as executor:
        rules = list(
            executor.map(vigilance.load_or_train_network.__wrapped__, [Falcon(vigilance=0.8)] * 4)
        )
    assert len(trained_rules) == 1
    assert all((rule.network.states == rules[0].network.states).all() for rule in rules)


def test_a_race_trains_one_network_for_each_configuration(vigilance, trained_rules):
    study = dataclasses.replace(
        vigilance.study,
        method=FRace(candidates=3, first_test=3),
        budget=9,
        test=vigilance.TEST[:1],
        test_seeds=2,
    )
    result = tune(study, workers=0)
    assert result.evaluations == 9
    assert not result.failures
    assert len(trained_rules) == len(set(trained_rules)) == 3
