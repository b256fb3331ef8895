"""The methods for Fourier sums."""
