"""A run directory as one self-contained page, and tables for papers."""
