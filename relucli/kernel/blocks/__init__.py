"""The proof by blocks, for networks that carry hints."""
