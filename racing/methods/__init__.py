"""Tuning methods. They are pure logic: no I/O, no clock, and randomness only through `Search`."""
