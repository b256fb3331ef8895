"""Ways to approximate a function by ReLUs. Nothing trusts them: the proof checks."""
