"""The proof for Fourier sums and the Riesz basis."""
