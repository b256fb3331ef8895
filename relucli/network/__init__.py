"""Circuits, layered networks and their calculus. Ranges are given here, never proved."""
