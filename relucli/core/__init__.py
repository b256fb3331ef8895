"""Expressions, networks and claims, and their stored form. Every proof trusts these."""
