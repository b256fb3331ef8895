"""The proof for one input: linear pieces against Taylor models of the target."""
