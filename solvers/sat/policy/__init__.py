"""The trained selection rule for the six operators of `LocalSearchEA`, and its input features."""
