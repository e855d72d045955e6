"""What results depend on: digests of the study, and what its runs were observed to use."""
