"""Enclosing a function of one variable by polynomials."""
