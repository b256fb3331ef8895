"""Rigorous evaluation of expressions: balls, intervals and affine enclosures."""
