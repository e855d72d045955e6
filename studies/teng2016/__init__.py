"""The experiments of Teng et al. 2016: ``python -m studies.teng2016``."""
