"""Compile a function into a small ReLU network, with a proof of its error."""
