"""Two-layer networks: the F1 norm, sampling, pruning and fitting. Nothing is proved."""
