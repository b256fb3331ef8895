"""The networks of the papers, beside their theorems."""
