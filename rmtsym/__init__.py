"""Derive random-matrix laws, solve them on the right branch, and prove them against simulation."""

from rmtsym._core.errors import ConvergenceError, NoClosedFormError, RmtsymError, TooLargeError

__all__ = ["ConvergenceError", "NoClosedFormError", "RmtsymError", "TooLargeError"]
