"""Which failures count against a configuration."""

from collections import defaultdict

from racing.runs import Row, Run


class FailureLog:
    """The failures of a search.

    A failure is *open* until its configuration succeeds on that instance, which makes it a flake.
    It is *confirmed* if it has recurred with a fresh seed, and another configuration has succeeded
    there. Once a flake has been seen it must recur twice, since flakes also recur by chance. A
    configuration with a confirmed failure is *unsafe*.

    Attributes
    ----------
    rejected_ids
        The configurations that the target has excluded.
    rows
        By instance index, the first row on which some configuration failed.
    has_flakes
        Whether some failure has turned out to be a flake.
    """

    def __init__(self) -> None:
        self.rejected_ids: set[int] = set()
        self.rows: dict[int, Row] = {}
        self.has_flakes = False
        self._open_seeds: dict[int, dict[int, set[int]]] = {}  # by configuration and instance
        self._recurring_instances: dict[int, set[int]] = {}
        self._successful_ids: dict[int, set[int]] = defaultdict(set)  # at most two per instance

    def add_success(self, run: Run) -> None:
        if len(config_ids := self._successful_ids[run.instance_index]) < 2:
            config_ids.add(run.config_id)
        if (seeds := self._open_seeds.get(run.config_id)) and seeds.pop(run.instance_index, None):
            self.has_flakes = True

    def add_failure(self, run: Run) -> None:
        self.rows.setdefault(run.instance_index, Row(run.instance_index, run.seed))
        seeds = self._open_seeds.setdefault(run.config_id, {}).setdefault(run.instance_index, set())
        seeds.add(run.seed)
        if len(seeds) > 1 + self.has_flakes:
            self.mark_recurring(run)

    def mark_recurring(self, run: Run) -> None:
        self._recurring_instances.setdefault(run.config_id, set()).add(run.instance_index)

    def has_recurred(self, config_id: int, instance_index: int) -> bool:
        return instance_index in self._recurring_instances.get(config_id, ())

    def has_other_success(self, config_id: int, instance_index: int) -> bool:
        return bool(self._successful_ids[instance_index] - {config_id})

    def list_open_rows(self, config_id: int) -> list[Row]:
        """Return a row of each instance on which the configuration has an open failure."""
        return [self.rows[index] for index in self._open_seeds.get(config_id, ())]

    def list_confirmed_rows(self) -> list[Row]:
        """Return a row of each instance on which some configuration has a confirmed failure."""
        indices = {
            index
            for config_id, instances in self._recurring_instances.items()
            for index in instances
            if self.has_other_success(config_id, index)
        }
        return [row for index, row in self.rows.items() if index in indices]

    def count_confirmed(self, config_id: int) -> int:
        """Return on how many instances the configuration has a confirmed failure."""
        instances = self._recurring_instances.get(config_id, ())
        return sum(self.has_other_success(config_id, index) for index in instances)

    def is_unsafe(self, config_id: int) -> bool:
        return config_id in self._recurring_instances and self.count_confirmed(config_id) > 0
