"""Other people's graphs, followed node by node to find their exact function."""
