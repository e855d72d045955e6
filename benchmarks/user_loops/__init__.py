"""Four searches that a user might write, each with its own acceptance test."""
