"""Formulas composed from random layouts, sorts and constraints: each seed is a new family."""
