"""The method for one input: a deterministic search among the constructions."""
