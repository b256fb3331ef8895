"""Tables of numbers as people save them. Every command that reads rows enters by `read`."""
