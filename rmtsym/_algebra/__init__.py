"""Exact polynomials and series. Nothing here knows about laws."""
