"""Expressions: their text, their nodes, and the table of functions."""
