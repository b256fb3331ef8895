"""Targets of many inputs as sums of parts, each fitted as one joint block or left to the blocks."""
