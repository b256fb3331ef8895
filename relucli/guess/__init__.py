"""Estimates in floating point. They steer the proofs, and no verdict rests on them."""
