"""The tree behind a law: one class for each kind of matrix and each operation."""
