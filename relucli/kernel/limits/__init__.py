"""Removable singularities, such as sin(x)/x at 0."""
