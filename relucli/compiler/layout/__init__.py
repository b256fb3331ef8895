"""What every method builds with: circuits, layers, and the rules that combine them."""
