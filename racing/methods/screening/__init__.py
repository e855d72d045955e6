"""The default method: screen candidates with a surrogate model, and then race the best."""

from racing.methods.screening.method import ScreenAndRace

__all__ = ["ScreenAndRace"]
