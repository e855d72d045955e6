"""Experiments that run as jobs of Ray's Jobs API, with their driver on the cluster."""
