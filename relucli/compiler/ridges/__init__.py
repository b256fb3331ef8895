"""Networks of a few inputs at fine tolerances, from a sum of ridge functions near the target."""
