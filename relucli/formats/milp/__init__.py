"""A network as the columns and rows of a mixed-integer program, for any solver."""
