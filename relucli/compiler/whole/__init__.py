"""Small networks for targets of a few inputs, by fitting all their weights at once."""
