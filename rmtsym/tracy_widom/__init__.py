"""The fluctuations of an extreme eigenvalue."""

from rmtsym.tracy_widom._distribution import TracyWidom

__all__ = ["TracyWidom"]
