"""The results of comparisons and ablations."""
