"""The studies of the stored journals. Release 0.1.0 must be able to import this file."""

from racing import Choice, Comparison, CpuTime, FRace, IteratedRace, Real, Runtime, Study

SPACE = {"x": Real(0, 1), "rule": Choice(["a", "b"]), "y": Real(0, 1, when="rule == 'b'")}


def target(config, instance, seed):
    if config["x"] > 0.95:
        raise ValueError("too high")
    return instance * (abs(config["x"] - 0.3) + config.get("y", 0)) + seed % 7 / 100


def timed_target(config, instance, seed, *, run):
    return min(0.5 + 10 * abs(config["x"] - 0.3) + config.get("y", 0) + seed % 7 / 100, run.bound)


def subtract_worst_cost(runs, outcomes, instance):
    return [outcome.cost - max(other.cost for other in outcomes) for outcome in outcomes]


def make_study(target=target, **options):
    defaults = {"budget": 60, "test": [7, 8], "test_seeds": 1, "default": {"x": 0.8, "rule": "a"}}
    return Study(target, SPACE, range(1, 7), **defaults | options)


CONFIGS = {"near": {"x": 0.3}, "far": {"x": 0.8, "y": 0.5}, "middle": {"x": 0.5}}
STUDIES = {
    "screen": make_study(),
    "frace": make_study(method=FRace(first_test=3)),
    "iterated": make_study(method=IteratedRace(first_test=3)),
    "evaluator": make_study(method=IteratedRace(first_test=3), evaluator=subtract_worst_cost),
    "runtime": make_study(timed_target, objective=Runtime(5), budget=CpuTime(120)),
    "comparison": Comparison(target, CONFIGS, range(1, 5), seeds=2),
    "ablation": make_study(default={"x": 0.8, "rule": "b", "y": 0.5}, test_seeds=2),
}
