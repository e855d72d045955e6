"""The journal: one SQLite file that records an experiment. No other package contains SQL."""
