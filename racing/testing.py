"""The tests that every tuning method must pass. Importing this module needs pytest.

Subclass `MethodContract` in a test file, and give it a ``method`` fixture::

    class TestMyMethod(MethodContract):
        @pytest.fixture
        def method(self):
            return MyMethod()
"""

import contextlib
import itertools
import random
from pathlib import Path
from typing import Any

import pytest

from racing.errors import RacingError
from racing.experiment import Method
from racing.result import Result
from racing.space import Choice, Config, Integer, Real
from racing.study import Study
from racing.tuning import tune

_SPACE = {"x": Real(0, 1), "rule": Choice(["a", "b"]), "y": Real(0, 1, when="rule == 'b'")}


def _compute_cost(config: Config, instance: int, seed: int) -> float:
    noise = random.Random(f"{seed} {config}").gauss(0, 0.02)
    return float((1 + instance % 4) * (abs(config["x"] - 0.3) + config.get("y", 0) + noise))


def _make_study(method: Method, **options: Any) -> Study:
    settings: dict[str, Any] = {"target": _compute_cost, "space": _SPACE, "train": range(12)}
    settings |= {"budget": 150, **options}
    return Study(method=method, **settings)


def _list_used_runs(result: Result) -> list[Any]:
    return sorted((record.step, record.run) for record in result.journal.read_runs() if record.step)


class MethodContract:
    """What `tune` relies on in a method. A subclass defines the fixture ``method``."""

    @pytest.mark.parametrize("maximize", [False, True])
    def test_winner_is_near_optimum(self, method: Method, maximize: bool) -> None:
        def target(config: Config, instance: int, seed: int) -> float:
            return (-1 if maximize else 1) * _compute_cost(config, instance, seed)

        study = _make_study(method, target=target, space={"x": Real(0, 1)}, maximize=maximize)
        assert tune(study, workers=0).best["x"] == pytest.approx(0.3, abs=0.1)

    @pytest.mark.parametrize("budget", [23, 57, 130])
    @pytest.mark.parametrize("deterministic", [False, True])
    def test_runs_are_allowed_distinct_and_within_budget(
        self, method: Method, budget: int, deterministic: bool
    ) -> None:
        calls = []

        def target(config: Config, instance: int, seed: int) -> float:
            calls.append((str(config), instance, None if deterministic else seed))
            assert config["x"] < 0.8 or config["rule"] == "b"
            return _compute_cost(config, instance, seed)

        study = _make_study(
            method,
            target=target,
            budget=budget,
            train=range(7),
            deterministic=deterministic,
            forbidden="x >= 0.8 and rule == 'a'",
        )
        result = tune(study, workers=0, seed=budget)
        assert len(set(calls)) == len(calls) == result.evaluations <= budget
        assert not result.failures

    @pytest.mark.filterwarnings("error:The search ran out")
    def test_exhausted_space_ends_search(self, method: Method) -> None:
        study = _make_study(
            method,
            target=lambda config, instance, seed: -config.get("b", 0),
            space={"a": Choice([0, 1]), "b": Integer(1, 3, when="a == 1")},
            train=range(6),
            budget=5000,
            deterministic=True,
        )
        result = tune(study, workers=0)
        assert result.best == {"a": 1, "b": 3}
        assert result.evaluations <= 4 * 6

    def test_broken_target_stops_early_with_its_error(self, method: Method) -> None:
        calls = []

        def target(config: Config, instance: int, seed: int) -> Any:
            calls.append(seed)
            return config["typo"]

        with pytest.raises(RacingError, match=r"(?s)no winner.*KeyError: 'typo'"):
            tune(_make_study(method, target=target, budget=2000), workers=0)
        assert len(calls) < 400

    def test_seed_determines_runs_whatever_the_test_set(self, method: Method) -> None:
        first, same, other = (
            tune(_make_study(method, test=test), seed=seed, workers=0)
            for seed, test in [(1, []), (1, [50, 51]), (2, [])]
        )
        assert first.survivors == same.survivors
        assert _list_used_runs(first) == _list_used_runs(same) != _list_used_runs(other)

    def test_workers_do_not_affect_runs(self, method: Method) -> None:
        in_process, pooled = (tune(_make_study(method), workers=count) for count in (0, 2))
        assert in_process == pooled
        assert _list_used_runs(in_process) == _list_used_runs(pooled)

    def test_interruptions_do_not_affect_runs(self, method: Method, tmp_path: Path) -> None:
        call_numbers = itertools.count(1)

        def target(config: Config, instance: int, seed: int) -> float:
            if next(call_numbers) % 37 == 0:
                raise KeyboardInterrupt
            return _compute_cost(config, instance, seed)

        study, expected = _make_study(method, target=target), tune(_make_study(method), workers=0)
        for _ in range(expected.evaluations // 36 + 1):
            with contextlib.suppress(KeyboardInterrupt):
                result = tune(study, workers=0, out=tmp_path, keep_results=True)
        assert result == expected
        assert _list_used_runs(result) == _list_used_runs(expected)

    def test_larger_budget_continues(self, method: Method, tmp_path: Path) -> None:
        first = _list_used_runs(tune(_make_study(method), workers=0, out=tmp_path))
        second = _list_used_runs(tune(_make_study(method, budget=300), workers=0, out=tmp_path))
        assert second[: len(first)] == first
        assert len(first) < len(second) <= 300
