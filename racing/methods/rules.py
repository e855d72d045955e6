"""The settings that all methods share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from racing.errors import StudyError, check_count, format_suggestion
from racing.experiment import Experiment
from racing.methods.rows import RowStream
from racing.methods.search import Search
from racing.objectives import Mean, Objective, Runtime
from racing.stats import (
    Correction,
    PairedTTests,
    SequentialTest,
    create_rank_test,
    get_significance_level,
)

if TYPE_CHECKING:
    from optuna.samplers import BaseSampler

_CORRECTIONS: dict[str, Correction] = {
    "t-test": None,
    "t-test-holm": "holm",
    "t-test-bonferroni": "bonferroni",
}
TESTS = ("friedman", *_CORRECTIONS)


@dataclass(frozen=True, kw_only=True)
class Rules:
    """The options of every method.

    Parameters
    ----------
    first_test, each_test
        The numbers of blocks before the first test, and between tests.
    block_size
        The number of consecutive training instances that always run together, each as a row.
    confidence
        The confidence level of each test.
    test
        ``"friedman"``, ``"t-test"``, ``"t-test-holm"`` or ``"t-test-bonferroni"``. Under a
        `Runtime` objective, ``"t-test"`` replaces ``"friedman"``.
    shuffle
        Visit the blocks in random order.
    sampler
        A source of candidates: an Optuna sampler, which is copied and given the search's seed, or
        a function that takes a seed and returns one.
    """

    first_test: int = 5
    each_test: int = 1
    block_size: int = 1
    confidence: float = 0.95
    test: str = "friedman"
    shuffle: bool = True
    sampler: "BaseSampler | Callable[[int], BaseSampler] | None" = None

    def __post_init__(self) -> None:
        for name in ("first_test", "each_test", "block_size"):
            check_count(name, getattr(self, name))
        get_significance_level(self.confidence)
        if self.test not in TESTS:
            hint = format_suggestion(self.test, TESTS)
            raise StudyError(f"test must be one of {', '.join(TESTS)}, not {self.test!r}.{hint}")
        if self.sampler is not None:
            from optuna.samplers import BaseSampler

            is_factory = callable(self.sampler) and not isinstance(self.sampler, type)
            if not (is_factory or isinstance(self.sampler, BaseSampler)):
                raise StudyError(
                    "sampler must be an Optuna sampler, such as TPESampler(), or a function of a "
                    f"seed that returns one, not {self.sampler!r}."
                )

    def get_default_objective(self) -> Objective | None:
        return None if self.test == "friedman" else Mean()

    def create_rows(self, search: Search) -> RowStream:
        return search.rows(block_size=self.block_size, shuffle=self.shuffle)

    def count_initial_rows(self, experiment: Experiment) -> int:
        """Return the number of rows before the first test."""
        count = self.first_test * self.block_size
        return min(count, experiment.train_count) if experiment.deterministic else count

    def create_test(self, objective: Objective, column_count: int) -> SequentialTest:
        if self.test == "friedman" and not isinstance(objective, Runtime):
            return create_rank_test(column_count)
        return PairedTTests(column_count, _CORRECTIONS.get(self.test))
