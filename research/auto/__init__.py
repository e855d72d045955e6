"""Training set, training and tuning of the preset `auto`."""
