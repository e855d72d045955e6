"""FL-FALCON: operator selection by a self-organising network (Teng et al. 2016)."""
