"""A law's exact results, each right at all the values that its symbols can take."""
