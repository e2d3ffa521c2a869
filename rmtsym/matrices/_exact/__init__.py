"""Expectations and variances at a finite size, from sympy to `_algebra.wick` and back."""
