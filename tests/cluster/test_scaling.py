import pytest

from racing.cluster.scaling import ActorState, ScalingPolicy, count_fitting_workers


def decide_scaling(demand, *, busy=0, idle=0, pending=0, free=0, age=0, max_workers=None):
    """Return the decision for actors that last changed `age` seconds ago."""
    states = [ActorState(100 - age, True, 1)] * busy + [ActorState(100 - age, True)] * idle
    states += [ActorState(100 - age)] * pending
    policy = ScalingPolicy(max_workers, idle_timeout=30)
    policy.record_demand(demand, 100)
    return policy.decide_scaling(dict(enumerate(states)), free, 100)


@pytest.mark.parametrize(
    ("demand", "state", "expected_count"),
    [
        (5, {}, 5),
        (5, {"busy": 2, "pending": 1}, 2),
        (5, {"busy": 5}, 0),
        (5, {"busy": 5, "free": 64}, 0),
        (5, {"free": 64}, 64),
        (5, {"free": 64, "busy": 1, "max_workers": 3}, 2),
        (10**6, {}, 16),
        (10**6, {"busy": 100}, 100),
        (0, {"free": 64}, 0),
    ],
)
def test_requests_follow_the_waiting_runs(demand, state, expected_count):
    assert decide_scaling(demand, **state) == (expected_count, [])


def test_surplus_requests_are_cancelled_once_they_had_time_to_start():
    assert decide_scaling(3, busy=2, pending=3, age=9).released_ids == []
    assert decide_scaling(3, busy=2, pending=3, age=11).released_ids == [3, 4]
    assert decide_scaling(2, busy=2, pending=3, age=11).released_ids == [2, 3, 4]


def test_only_idle_actors_are_released():
    assert decide_scaling(1, busy=1, idle=2, age=29) == (0, [])
    assert decide_scaling(1, busy=1, idle=2, age=31) == (0, [1, 2])


def test_demand_outlasts_a_pause_and_expires_without_updates():
    policy, actors = ScalingPolicy(None, idle_timeout=30), {0: ActorState(0)}
    policy.record_demand(1, 50)
    policy.record_demand(0, 51)
    assert policy.decide_scaling(actors, 0, 59).released_ids == []
    assert policy.decide_scaling(actors, 0, 61).released_ids == [0]


@pytest.mark.parametrize(
    ("cpus", "gpus", "expected_count"), [(1, 0, 9), (4, 0, 2), (1, 2, 1), (1, 0.4, 6), (4, 0.1, 2)]
)
def test_workers_fit_by_their_scarcest_resource(cpus, gpus, expected_count):
    assert count_fitting_workers({"CPU": 9, "GPU": 3}, cpus, gpus) == expected_count
