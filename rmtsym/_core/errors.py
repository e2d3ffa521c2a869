"""Every error that the toolkit raises on purpose."""

import reprlib


class RmtsymError(Exception):
    """The base of all the toolkit's errors."""


class InvalidValueError(RmtsymError, ValueError):
    """An argument has the right type and a value that cannot be used."""


class InvalidTypeError(RmtsymError, TypeError):
    """An argument has a type that cannot be used."""


class NoClosedFormError(RmtsymError):
    """A formula was asked for, and there is none that is right everywhere."""


class ConvergenceError(RmtsymError, ArithmeticError):
    """A value could not be certified. The message says where, and how far off it was."""


class TooLargeError(RmtsymError, ValueError):
    """A request is past a stated limit of size. The message names the limit."""


_SHORT = reprlib.Repr()
_SHORT.maxother = _SHORT.maxstring = 80


def shown(value: object) -> str:
    """A value as an error message quotes it: its repr, cut short."""
    return _SHORT.repr(value)
