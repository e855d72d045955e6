"""Parameters, the conditions between them, and the space that they span."""

from racing.space.conditions import Config, Expression
from racing.space.parameters import Choice, Code, Integer, Ordinal, Parameter, Range, Real
from racing.space.space import Point, Space

__all__ = [
    "Choice",
    "Code",
    "Config",
    "Expression",
    "Integer",
    "Ordinal",
    "Parameter",
    "Point",
    "Range",
    "Real",
    "Space",
]
