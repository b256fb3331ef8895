"""From a claim to the smallest network that is proved to meet it."""
