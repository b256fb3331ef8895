"""Other spellings of a target, which may split into smaller blocks. The kernel checks each."""
