"""From a matrix of data to the number of its components, under a model of the noise that fits."""
