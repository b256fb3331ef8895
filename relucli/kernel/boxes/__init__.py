"""The proof by branch and bound, for a few inputs."""
