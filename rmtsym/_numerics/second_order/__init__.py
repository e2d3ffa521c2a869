"""The bias and the covariance of traces, to the first order beyond their limit."""
