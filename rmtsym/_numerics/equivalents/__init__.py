"""Deterministic equivalents on arrays. `System.to_source` copies this code into its module."""
