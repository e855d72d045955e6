"""Generators of SAT families for training and evaluating the `auto` controller."""
