"""Ready study files, and the experiments of the two papers."""
