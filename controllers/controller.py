"""Controller settings, and construction of the state of a run from them."""

from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any

import numpy as np

from controllers import rng, samples
from controllers.blacksmith import Blacksmith
from controllers.checks import MAX_OPERATORS, check_integer, check_real, check_type
from controllers.credit import Improvement
from controllers.parts import Credit, Rule, Search, bind_assign, bind_rule
from controllers.profile import Profile, wrap_with_profile
from controllers.rules.climb_and_kick import ClimbAndKick
from controllers.rules.fixed import Uniform
from controllers.state import State, create_totals

# XORed into the seed, so that a search using the same seed gets a different stream.
_STREAM_MASK = 0x5851F42D4C957F2D
_PART_NAMES = ("credit", "rule", "manager")


@dataclass(frozen=True)
class Auto:
    """Use the rule that the search passes as `advice`, or else `ClimbAndKick`."""

    def resolve_rule(self, advice: Rule | None) -> Rule:
        return ClimbAndKick() if advice is None else advice


@dataclass(frozen=True, kw_only=True)
class Controller:
    """Settings of adaptive operator selection: frozen, picklable and solver-independent.

    Parameters
    ----------
    credit
        Turns the effect of an operator into a reward.
    rule
        Chooses operators from their rewards.
    manager
        Keeps only some operators active.
    profile, trust
        The profile of earlier runs. A fraction `trust` of the selections is sampled from its
        `payoff` in the current phase; the rule makes the others, and is updated with all.
    collect
        Record up to this many steps for `State.samples`.
    """

    credit: Credit = field(default_factory=Improvement)
    rule: Rule | Auto = field(default_factory=Uniform)
    manager: Blacksmith | None = None
    profile: Profile | None = None
    trust: float = 0.5
    collect: int = 0

    def __post_init__(self) -> None:
        check_type("credit", self.credit, Credit)
        if not isinstance(self.rule, Auto):
            check_type("rule", self.rule, Rule)
        if self.manager is not None:
            check_type("manager", self.manager, Blacksmith)
        if self.profile is not None:
            check_type("profile", self.profile, Profile)
        check_real("trust", self.trust, 0, 1)
        check_integer("collect", self.collect, 0, 10**7)

    def replace(self, **settings: Any) -> "Controller":
        """Return a copy with other settings, of the controller itself or of any of its parts."""
        own_settings = {
            name: settings.pop(name) for name in _get_field_names(self) if name in settings
        }
        controller = replace(self, **own_settings)
        names = {part: _get_field_names(getattr(controller, part)) for part in _PART_NAMES}
        part_settings = [name for part in _PART_NAMES for name in names[part]]
        if unknown := [name for name in settings if name not in part_settings]:
            raise ValueError(
                f"unknown setting {', '.join(map(repr, unknown))}; the settings of this controller "
                f"are {', '.join(map(repr, part_settings + _get_field_names(self)))}"
            )
        for name in settings:
            if part_settings.count(name) > 1:
                raise ValueError(f"two parts have a setting {name!r}; pass the whole part instead")
        parts = {
            part: replace(getattr(controller, part), **changes)
            for part in _PART_NAMES
            if (changes := {name: settings[name] for name in names[part] if name in settings})
        }
        return replace(controller, **parts)

    def start(
        self,
        n_operators: int,
        *,
        seed: int = 0,
        n_features: int = 15,
        n_members: int = 1,
        advice: Rule | None = None,
    ) -> State:
        """Create the state of a run that selects among the operators 0 to ``n_operators - 1``.

        `n_features` is the length of the array passed to `observe`. `n_members` is the population
        size of a search that modifies members in place and identifies them with `focus`. `advice`
        is a rule specific to these operators, which `Auto` uses if there is no `manager`.
        """
        selected_rule = self.rule
        if isinstance(selected_rule, Auto):
            selected_rule = selected_rule.resolve_rule(advice if self.manager is None else None)
        search = self._create_search(n_operators, seed, n_features, n_members)
        credit_memory, rule_memory = self.credit.memory(search), selected_rule.memory(search)
        bound_rule = bind_rule(selected_rule.select, selected_rule.update, rule_memory, search)
        log = samples.create_log(self.collect, search) if self.collect else None
        if self.profile is not None:
            bound_rule = wrap_with_profile(self.profile, self.trust, search, bound_rule)
        if log is not None:
            bound_rule = samples.wrap_with_log(log, search, bound_rule)
        if self.manager is not None:
            bound_rule = self.manager.wrap_rule(
                search, bound_rule, (self.credit, credit_memory), (selected_rule, rule_memory)
            )
        parts = (self.credit, selected_rule)
        return State(
            search=search,
            assign=bind_assign(self.credit, credit_memory, search),
            bound=bound_rule,
            totals=create_totals(n_operators),
            needs_features=log is not None or any(part.needs_features for part in parts),
            needs_diversity=any(part.needs_diversity for part in parts),
            _rule=rule_memory,
            _log=log,
        )

    def _create_search(
        self, n_operators: int, seed: int, n_features: int, n_members: int
    ) -> Search:
        check_integer("n_operators", n_operators, 1, MAX_OPERATORS)
        check_integer("n_features", n_features, 1, 1000)
        check_integer("n_members", n_members, 1, 10**7)
        check_integer("seed", seed, -(2**63), 2**64 - 1)
        seed = (int(seed) ^ _STREAM_MASK) % 2**63
        active_operators = np.arange(n_operators)
        if self.manager is not None:
            active_operators = self.manager.sample_initial_operators(n_operators, seed)
        return Search.create(
            active_operators, n_operators, n_features, n_members, rng.create_state(seed)
        )


def _get_field_names(part: object) -> list[str]:
    return [item.name for item in fields(part)] if is_dataclass(part) else []
