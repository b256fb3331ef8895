"""Expressions: parsing, one table of functions, float and ball evaluation."""
