"""ConfigSpace's objects, and the JSON and YAML files that it decodes."""

import json
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from racing.errors import StudyError, format_suggestion
from racing.formats.lines import check_text, read_text
from racing.space import Choice, Config, Integer, Ordinal, Parameter, Real, Space
from racing.space.conditions import MAX_DEPTH, format_membership, quote_name

SUFFIXES = (".json", ".yaml", ".yml")

_KEYS = ("hyperparameters", "conditions", "forbiddens", "name", "meta")
_OPERATORS = {
    "Equals": "==",
    "NotEquals": "!=",
    "LessThan": "<",
    "LessThanEquals": "<=",
    "GreaterThan": ">",
    "GreaterThanEquals": ">=",
}


def load_configspace(path: Path, add_note: Callable[[str], None]) -> Any:
    """Return the ``ConfigurationSpace`` in a JSON or YAML file."""
    text = read_text(path)
    try:
        from ConfigSpace import ConfigurationSpace
    except ImportError:
        raise StudyError(
            f"Reading {path} requires ConfigSpace: pip install 'racing[configspace]'."
        ) from None
    try:
        check_text(text)
        content = json.loads(text) if path.suffix.lower() == ".json" else _parse_yaml(text)
        if not isinstance(content, dict):
            raise StudyError("It must hold a mapping with the key hyperparameters.")
        for key in content:  # ConfigSpace would skip a misspelt list
            if key not in _KEYS and not str(key).endswith("_version"):
                raise StudyError(f"{key!r:.100} is not a key.{format_suggestion(key, _KEYS)}")
        with warnings.catch_warnings(record=True, action="always") as caught:
            source = ConfigurationSpace.from_serialized_dict(content)
    except Exception as error:  # ConfigSpace has no common base class for its errors
        cause = error if isinstance(error, StudyError) else f"{type(error).__name__}: {error}"
        raise StudyError(f"{path} is not a valid ConfigSpace file. {cause!s:.500}") from None
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        if "should be" not in message:  # a renamed field, which is still read
            add_note(f"{path}: {message}")
    return source


def convert_configspace(source: Any, add_note: Callable[[str], None]) -> tuple[Space, Config]:
    """Return the space of a ``ConfigurationSpace``, and the defaults of all its parameters."""
    rules = {rule.child.name: _translate_rule(rule, 0) for rule in source.conditions}
    parameters, defaults = {}, {}
    for name, item in source.items():
        try:
            parameters[name] = _convert_parameter(item, rules.get(name))
        except StudyError as error:
            raise StudyError(f"Parameter {name!r}: {error}") from None
        defaults[name] = _convert_scalar(item.default_value)
    if names := [name for name, item in source.items() if _has_prior(item)]:
        add_note(f"The priors and weights of {', '.join(names)} have no effect here.")
    forbidden = [_translate_rule(rule, 0) for rule in source.forbidden_clauses]
    return Space(parameters, forbidden), defaults


def _parse_yaml(text: str) -> Any:
    import yaml  # a dependency of Optuna

    loader: Any = type("Loader", (yaml.SafeLoader,), {})
    # ConfigSpace writes this tag for the values of a forbidden clause.
    loader.add_constructor("tag:yaml.org,2002:python/tuple", loader.construct_sequence)
    return yaml.load(text, loader)


def _convert_parameter(item: Any, when: str | None) -> Parameter:
    from ConfigSpace.hyperparameters import FloatHyperparameter, IntegerHyperparameter

    if (values := _list_values(item)) is not None:
        is_ordered = hasattr(item, "sequence")
        return Ordinal(values, when=when) if is_ordered else Choice(values, when=when)
    if not isinstance(item, FloatHyperparameter | IntegerHyperparameter):
        raise StudyError(f"{type(item).__name__} is not supported.")
    range_class: type[Real | Integer] = Real if isinstance(item, FloatHyperparameter) else Integer
    return range_class(item.lower, item.upper, log=bool(item.log), when=when)


def _list_values(item: Any) -> list[Any] | None:
    for attribute in ("choices", "sequence"):
        if hasattr(item, attribute):
            return list(map(_convert_scalar, getattr(item, attribute)))
    return [_convert_scalar(item.value)] if hasattr(item, "value") else None


def _convert_scalar(value: Any) -> Any:
    import numpy as np

    return value.item() if isinstance(value, np.generic) else value


def _has_prior(item: Any) -> bool:
    weights = getattr(item, "weights", None)
    is_weighted = weights is not None and len(set(weights)) > 1
    return is_weighted or type(item).__name__.startswith(("Normal", "Beta"))


def _translate_rule(rule: Any, depth: int) -> str:
    """Translate a condition or a forbidden clause. Their classes are named alike."""
    if depth > MAX_DEPTH:
        raise StudyError(f"A rule may be nested at most {MAX_DEPTH} levels deep.")
    kind = re.sub("Forbidden|Condition|Conjunction|Clause|Relation", "", type(rule).__name__)
    if kind in ("And", "Or"):
        texts = (f"({_translate_rule(part, depth + 1)})" for part in rule.components)
        return f" {kind.lower()} ".join(texts)
    if kind not in (*_OPERATORS, "In"):
        raise StudyError(f"{type(rule).__name__} is not supported: {rule}")
    # Listed values are compared by ConfigSpace itself, which knows the order of an ordinal.
    holds = getattr(rule, "satisfied_by_value", None) or rule.is_forbidden_value
    if hasattr(rule, "left"):
        left, right = rule.left.name, rule.right.name
        left_values, right_values = _list_values(rule.left), _list_values(rule.right)
        if left_values is None or right_values is None:
            return f"{quote_name(left)} {_OPERATORS[kind]} {quote_name(right)}"
        return " or ".join(
            f"{format_membership(left, [a])} and "
            + format_membership(right, [b for b in right_values if holds({left: a, right: b})])
            for a in left_values
        )
    item = rule.parent if hasattr(rule, "parent") else rule.hyperparameter
    if (values := _list_values(item)) is not None:
        return format_membership(item.name, [v for v in values if holds({item.name: v})])
    if kind == "In":
        return format_membership(item.name, list(map(_convert_scalar, rule.values)))
    return f"{quote_name(item.name)} {_OPERATORS[kind]} {_convert_scalar(rule.value)!r}"
