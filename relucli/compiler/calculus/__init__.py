"""Finished networks put together, with a fresh proof."""
