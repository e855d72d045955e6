"""The Ray executor, and the packaging of an experiment for other machines."""
