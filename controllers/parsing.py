"""Controller settings given as text, such as ``scale=5`` or ``w1=extreme:10``."""

import json
from collections.abc import Mapping
from dataclasses import MISSING, fields
from typing import Any

import controllers
from controllers.checks import check_choice
from controllers.falcon.rule import Falcon
from controllers.windows import Window

_PART_TYPES = {
    "credit": (controllers.Credit,),
    "rule": (controllers.Rule, controllers.Auto),
    "manager": (controllers.Blacksmith,),
}
_CONSTANTS = {"true": True, "false": False, "none": None}


def apply_text_settings(
    controller: controllers.Controller, settings: Mapping[str, str]
) -> controllers.Controller:
    """Return `controller` with `settings` replaced. A new part is created before it is changed."""
    values = {
        name: _parse_value(name, text) for name, text in settings.items() if name not in _PART_TYPES
    }
    parts = {
        name: _create_part(name, text, values)
        for name, text in settings.items()
        if name in _PART_TYPES
    }
    return controller.replace(**parts, **values)


def _create_part(name: str, text: str, values: Mapping[str, Any]) -> Any:
    """Create the part of class `text`, taking settings that have no default from `values`."""
    if name == "manager" and text.lower() == "none":
        return None
    if name == "rule" and text.lower().endswith(".json"):
        return Falcon.load(text)
    classes = {
        class_name: part_class
        for class_name in controllers.__all__
        if hasattr(part_class := getattr(controllers, class_name), "__dataclass_fields__")
        and issubclass(part_class, _PART_TYPES[name])
    }
    class_name = {known.lower(): known for known in classes}.get(text.lower(), text)
    check_choice(name, class_name, classes)
    required = [
        item.name
        for item in fields(classes[class_name])
        if item.default is MISSING and item.default_factory is MISSING
    ]
    if missing := [setting for setting in required if setting not in values]:
        raise ValueError(f"{name}={class_name} also needs the setting {', '.join(missing)}")
    return classes[class_name](**{setting: values[setting] for setting in required})


def _parse_value(name: str, text: str) -> Any:
    if name in ("w1", "w2"):
        return _parse_window(name, text)
    if text.lower() in _CONSTANTS:
        return _CONSTANTS[text.lower()]
    if name == "network":
        return Falcon.load(text).network
    if "," in text or text.startswith("["):
        try:
            return json.loads(text if text.startswith("[") else f"[{text}]")
        except ValueError:
            raise ValueError(f"{name}={text} is not a list of numbers such as 1,0.5,2") from None
    return _parse_scalar(text)


def _parse_window(name: str, text: str) -> Window:
    kind, _, size = text.partition(":")
    if not size and kind != "instantaneous":
        raise ValueError(f"{name} must be average:N, extreme:N or instantaneous, not {text!r}")
    return Window(kind, _parse_scalar(size or "1"))


def _parse_scalar(text: str) -> Any:
    for number_type in (int, float):
        try:
            return number_type(text)
        except ValueError:
            continue
    return text
