"""The scheduler, and the executors that perform runs on this machine."""
