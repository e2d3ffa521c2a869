"""Learning on a graph from few labels."""
