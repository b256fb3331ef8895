"""The method for several inputs or outputs: one-input blocks, joined by wires."""
