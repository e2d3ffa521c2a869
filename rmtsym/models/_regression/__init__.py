"""Ridge regression on linear features, random features and tangent kernels."""
