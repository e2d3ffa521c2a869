"""Eigenvalues in the complex plane, in doubles."""
