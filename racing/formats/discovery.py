"""Inferring the space of a define-by-run objective from probes: calls with chosen values.

A parameter's condition is a disjunction of terms. A term starts as one probe in which the
parameter is active, and is widened as long as it covers no probe in which it is inactive.
"""

import itertools
import random
from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Any, NamedTuple

from optuna.distributions import BaseDistribution

from racing.errors import StudyError
from racing.formats.spaces import convert_distribution
from racing.space import Code, Parameter, Range, Space
from racing.space.conditions import format_membership, quote_name

MAX_PROBES = 20_000
MAX_TERMS = 20
MAX_ENUMERATED_CODES = 32  # of a longer range, only some values are probed
_RANDOM_PROBE_COUNT = 200
_MAX_BISECTIONS = 120  # a threshold at 0 would take over 1,000
_MAX_CORNERS = 16
_NEIGHBOR_DISTANCE = 0.01  # on the unit interval

SuggestValue = Callable[[str, BaseDistribution], Any]
_Codes = Mapping[str, Code]  # of the active parameters, in the order of their suggestion


class _Interval(NamedTuple):
    """The codes from ``low`` to ``high``, and the comparisons that bound them."""

    low: Code
    high: Code
    comparisons: tuple[str, ...]

    def __contains__(self, code: Any) -> bool:
        return bool(self.low <= code <= self.high)


_Term = dict[str, list[Code] | _Interval]


class SpaceDiscovery:
    """``probe_objective`` calls the objective, and returns whether it could stop it early."""

    def __init__(self, probe_objective: Callable[[SuggestValue], bool]) -> None:
        self.distributions: dict[str, BaseDistribution] = {}
        self._probe_objective = probe_objective
        self._parameters: dict[str, Parameter] = {}
        self._first_probes: list[tuple[str, _Codes]] = []  # in which each parameter was found
        self._results: dict[frozenset[tuple[str, Code]], _Codes | None] = {}
        self._probes: list[_Codes] = []  # only those that raised no exception
        self._first_error: Exception | None = None
        self._has_full_run = False

    def discover_space(self) -> Space:
        self._run_probe({})
        varied_count, rng = 0, random.Random(0)
        # Random probes find conjunctions, but are not worth full runs.
        random_count = 0 if self._has_full_run else _RANDOM_PROBE_COUNT
        conditions: dict[str, str | None] = {}
        checked_count = None
        while checked_count != len(self._results):  # a new probe may refute a condition
            if varied_count < len(self._first_probes):
                self._vary_parameter(*self._first_probes[varied_count])
                varied_count += 1
            elif random_count:
                self._run_probe({n: p.from_unit(rng.random()) for n, p in self._parameters.items()})
                random_count -= 1
            else:
                checked_count = len(self._results)
                conditions = {name: self._infer_condition(name) for name in list(self._parameters)}
        self._check_probes()
        return Space(
            {n: convert_distribution(n, d, conditions[n]) for n, d in self.distributions.items()}
        )

    def _check_probes(self) -> None:
        if (error := self._first_error) is not None and not self._probes:
            raise StudyError(
                f"Every call of objective(trial, instance, seed) raised an error; the first was "
                f"{type(error).__name__}: {error}"
            ) from error
        if not self._parameters:
            raise StudyError("The objective suggests no parameter.")

    def _run_probe(self, requested: _Codes) -> _Codes | None:
        """Return the active parameters, or None if an exception may have hidden some."""
        if (key := frozenset(requested.items())) in self._results:
            return self._results[key]
        if len(self._results) >= MAX_PROBES:
            raise StudyError(f"The space was not discovered within {MAX_PROBES:,} calls.")
        codes: dict[str, Code] = {}
        errors: list[StudyError] = []  # the objective may catch them

        def suggest_value(name: str, distribution: BaseDistribution) -> Any:
            try:
                parameter = self._register_parameter(name, distribution, codes)
            except StudyError as error:
                errors.append(error)
                raise
            return parameter.get_value(
                codes.setdefault(name, requested.get(name, parameter.from_unit(0.5)))
            )

        try:
            self._has_full_run |= not self._probe_objective(suggest_value)
            self._probes.append(codes)
            self._results[key] = self._results[frozenset(codes.items())] = codes
        except Exception as error:
            self._first_error, self._results[key] = self._first_error or error, None
        if errors:
            raise errors[0]
        return self._results[key]

    def _register_parameter(
        self, name: str, distribution: BaseDistribution, codes: _Codes
    ) -> Parameter:
        if name not in self._parameters:
            self._parameters[name] = convert_distribution(name, distribution)
            self.distributions[name] = distribution
            self._first_probes.append((name, codes))
        elif distribution != self.distributions[name]:
            raise StudyError(
                f"The objective suggests {name!r} from both {self.distributions[name]} and "
                f"{distribution}. A range that varies cannot be discovered: give each range its "
                "own name, or suggest a fraction and scale it."
            )
        return self._parameters[name]

    def _vary_parameter(self, name: str, codes: _Codes) -> None:
        parameter = self._parameters[name]
        for code in _list_few_codes(parameter) or map(parameter.from_unit, (0, 0.25, 0.75, 1)):
            self._run_probe({**codes, name: code})

    def _infer_condition(self, name: str) -> str | None:
        if all(name in probe for probe in self._probes):
            return None
        terms: list[_Term] = []
        for _ in range(MAX_TERMS + 1):
            active = (p for p in self._probes if name in p)
            example = next((p for p in active if not any(_covers(t, p) for t in terms)), None)
            if example is None:  # no term remains if the parameter occurs only before exceptions
                return " or ".join(map(self._format_term, terms)) or "False"
            if not (term := self._create_term(name, example)):
                break
            terms.append(term)
        raise StudyError(
            f"The condition under which the objective suggests {name!r} cannot be discovered. It "
            f"must be made of at most {MAX_TERMS} alternatives that compare earlier parameters "
            "with constants. Suggest the parameter unconditionally, or write the space by hand."
        )

    def _create_term(self, name: str, example: _Codes) -> _Term | None:
        parents = list(example)[: list(example).index(name)]
        for parent in parents:
            self._vary_parameter(parent, example)
        inactive = [probe for probe in self._probes if name not in probe]

        def is_consistent(term: _Term) -> bool:
            return not any(_covers(term, probe) for probe in inactive)

        term: _Term = {parent: [example[parent]] for parent in parents}
        if not is_consistent(term):
            return None
        for parent in reversed(parents):
            if is_consistent(wider := {n: codes for n, codes in term.items() if n != parent}):
                term = wider
        for parent in term:
            if codes := _list_few_codes(self._parameters[parent]):
                term[parent] = [code for code in codes if is_consistent({**term, parent: [code]})]
                continue
            others = {n: codes for n, codes in term.items() if n != parent}
            excluded = [p for p in self._probes if name not in p and _covers(others, p)]
            term[parent] = self._find_interval(name, parent, example[parent], excluded)
        ends = {n: codes[:2] for n, codes in term.items() if isinstance(codes, _Interval)}
        for corner in itertools.islice(itertools.product(*ends.values()), _MAX_CORNERS):
            self._run_probe({**example, **dict(zip(ends, corner, strict=True))})
        return term

    def _find_interval(
        self, name: str, parent: str, start: Code, excluded: list[_Codes]
    ) -> _Interval:
        """Bisect between the code ``start`` of ``parent`` and the nearest ``excluded`` probes."""
        parameter = self._parameters[parent]
        assert isinstance(parameter, Range)
        bounds, comparisons = [parameter.low, parameter.high], []
        for side, (operator, sign) in enumerate([(">", -1), ("<", 1)]):
            if not (beyond := [p for p in excluded if sign * p.get(parent, start) > sign * start]):
                continue
            probe = (min if sign > 0 else max)(beyond, key=itemgetter(parent))
            inside, outside = start, probe[parent]
            for _ in range(_MAX_BISECTIONS):
                middle = 0 if inside * outside < 0 else (inside + outside) / 2
                if (middle := parameter.round_value(middle)) in (inside, outside):
                    break
                codes = self._run_probe({**probe, parent: middle})
                is_active = codes is None or name in codes
                inside, outside = (middle, outside) if is_active else (inside, middle)
            self._probe_neighbors({**probe, parent: outside}, parent)
            bounds[side] = inside
            # Of two adjacent numbers, the shorter is the one that the objective's author wrote.
            is_strict = len(repr(outside)) < len(repr(inside))
            comparisons.append(f"{operator} {outside}" if is_strict else f"{operator}= {inside}")
        return _Interval(bounds[0], bounds[1], tuple(comparisons))

    def _probe_neighbors(self, codes: _Codes, fixed_name: str) -> None:
        """Reveal a threshold that moves with another parameter, as that of x + y > 1 does."""
        for name, offset in itertools.product(codes, (-_NEIGHBOR_DISTANCE, _NEIGHBOR_DISTANCE)):
            if name != fixed_name:
                parameter = self._parameters[name]
                neighbor = parameter.from_unit(parameter.to_unit(codes[name]) + offset)
                self._run_probe({**codes, name: neighbor})

    def _format_term(self, term: _Term) -> str:
        texts = []
        for name, codes in term.items():
            if isinstance(codes, _Interval):  # without comparisons, it need only be active
                comparisons = codes.comparisons or [f">= {codes.low}"]
                texts += [f"{quote_name(name)} {comparison}" for comparison in comparisons]
            else:
                values = list(map(self._parameters[name].get_value, codes))
                texts.append(format_membership(name, values))
        return " and ".join(texts)


def _list_few_codes(parameter: Parameter) -> list[Code] | None:
    """Return all codes of a choice or of a short range."""
    codes = parameter.list_codes()
    is_long = codes is None or (isinstance(parameter, Range) and len(codes) > MAX_ENUMERATED_CODES)
    return None if is_long else list(codes or ())


def _covers(term: _Term, probe: _Codes) -> bool:
    return all(name in probe and probe[name] in codes for name, codes in term.items())
