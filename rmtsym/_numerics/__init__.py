"""A law's numbers: its transform at a point, its edges, and its table. No sympy here."""
