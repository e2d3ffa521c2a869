"""A measure on the line, whatever solved it: its support, its table and its integrals."""
