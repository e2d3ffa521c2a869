"""Spectral clustering of Gaussian mixtures."""
