"""The experiments of Maturana et al. 2012: ``python -m studies.maturana2012 --help``."""
