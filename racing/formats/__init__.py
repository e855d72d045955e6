"""Readers for the spaces of other tuners, and what the scenario readers share."""
