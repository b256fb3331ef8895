"""Rigorous bounds on a network and on its distance to a target."""
