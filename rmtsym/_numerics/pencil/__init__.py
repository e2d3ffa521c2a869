"""The matrix Dyson equation of a linear pencil."""
