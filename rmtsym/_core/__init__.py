"""Errors, and the doors between the user's values and the toolkit's."""
